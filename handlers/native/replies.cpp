#include "native/replies.h"

#include "braid/text.h"
#include "native/frames.h"

namespace braid::native {
namespace {

void add_id(pbf_writer& body, FieldNumber field, const SentId& id) {
  pbf_writer out(body, field);
  out.add_int64(field::MessageId::kLedger, id.entry.ledger);
  out.add_int64(field::MessageId::kEntry, id.entry.entry);
  if (id.partition >= 0) out.add_int32(field::MessageId::kPartition, id.partition);
  if (id.batch_index >= 0) out.add_int32(field::MessageId::kBatchIndex, id.batch_index);
}

// Clients retry most codes until they time out. Lasting errors get the few on which all give up at once.
ServerError code_for(Errc code) {
  switch (code) {
    case Errc::invalid_argument:
    case Errc::already_exists:
    case Errc::too_large:
    case Errc::limit_reached:
    case Errc::out_of_sequence:
    case Errc::unsupported:
      return ServerError::not_allowed;
    case Errc::not_found:
      return ServerError::topic_not_found;
    case Errc::denied:
      return ServerError::authorization;
    case Errc::busy:
      return ServerError::consumer_busy;
    case Errc::conflict:
    case Errc::fenced:
    case Errc::out_of_range:
    case Errc::repositioned:
    case Errc::moved:
    case Errc::unavailable:
      return ServerError::service_not_ready;
    case Errc::corrupt:
    case Errc::outcome_unknown:
    case Errc::unknown_transactor:
    case Errc::no_transaction:
    case Errc::io:
      return ServerError::persistence;
    case Errc::over_quota:
      return ServerError::refused_by_quota;
  }
  return ServerError::unknown;
}

}  // namespace

Refusal refusal_for(const Error& error) { return {code_for(error.code), error.message}; }

Error unsupported(std::string_view feature) { return {Errc::unsupported, concat("Braid does not support ", feature)}; }

Refusal schema_refusal(const Error& error) {
  return error.code == Errc::conflict ? Refusal{ServerError::incompatible_schema, error.message} : refusal_for(error);
}

Refusal transaction_refusal(const Error& error) {
  switch (error.code) {
    case Errc::conflict:
      return {ServerError::transaction_conflict, error.message};
    case Errc::unknown_transactor:
      return {ServerError::transaction_not_found, error.message};
    case Errc::fenced:
    case Errc::no_transaction:
      return {ServerError::invalid_transaction_status, error.message};
    default:
      return refusal_for(error);
  }
}

void Replies::empty(Command command) {
  std::string& out = transport_.output();
  write_sized(out, 0, [&] {
    write_sized(out, 0, [&] {
      // A nested writer would leave out a body with no fields.
      pbf_writer envelope(out);
      envelope.add_uint32(field::Envelope::kType, static_cast<std::uint32_t>(command));
      add_text(envelope, static_cast<FieldNumber>(command), "");
    });
  });
}

void Replies::close(Command command, std::uint64_t session) {
  write_frame(transport_, command, [&](pbf_writer& body) {
    body.add_uint64(field::About::kSession, session);
    body.add_uint64(field::About::kRequest, kNoRequest);
  });
}

void Replies::connected(std::int32_t protocol_version, std::size_t max_message_bytes) {
  using F = field::Connected;
  write_frame(transport_, Command::connected, [&](pbf_writer& body) {
    add_text(body, F::kServerVersion, "Braid " BRAID_VERSION);
    body.add_int32(F::kProtocolVersion, protocol_version);
    body.add_uint64(F::kMaxMessageSize, max_message_bytes);
    pbf_writer features(body, F::kFeatures);
    features.add_bool(field::Features::kTopicWatchers, true);
    features.add_bool(field::Features::kPartitionsWithoutCreation, true);
  });
}

void Replies::ask_for_credentials(std::int32_t protocol_version, std::string_view method) {
  write_frame(transport_, Command::auth_challenge, [&](pbf_writer& body) {
    body.add_int32(field::Auth::kProtocolVersion, protocol_version);
    pbf_writer challenge(body, field::Auth::kData);
    add_text(challenge, field::AuthData::kMethod, method);
    add_text(challenge, field::AuthData::kBytes, "PulsarAuthRefresh");
  });
}

void Replies::success(std::uint64_t request) {
  write_frame(transport_, Command::success,
              [&](pbf_writer& body) { body.add_uint64(field::Outcome::kRequest, request); });
}

void Replies::error(std::uint64_t request, const Refusal& refusal, Command command) {
  using F = field::Outcome;
  write_frame(transport_, command, [&](pbf_writer& body) {
    body.add_uint64(F::kRequest, request);
    add_refusal(body, F::kError, F::kMessage, refusal);
  });
}

void Replies::lookup(std::uint64_t request, const Result<std::string>& host_and_port) {
  using F = field::LookupResponse;
  write_frame(transport_, Command::lookup_response, [&](pbf_writer& body) {
    // A client takes the URL that suits its connection, so this also holds behind a proxy that ends TLS.
    if (host_and_port) {
      body.add_string(F::kUrl, "pulsar://" + *host_and_port);
      body.add_string(F::kTlsUrl, "pulsar+ssl://" + *host_and_port);
    }
    body.add_uint32(F::kOutcome, host_and_port ? F::kConnect : F::kFailed);
    body.add_uint64(F::kRequest, request);
    body.add_bool(F::kAuthoritative, true);
    if (!host_and_port) add_refusal(body, F::kError, F::kMessage, refusal_for(host_and_port.error()));
  });
}

void Replies::partitions(std::uint64_t request, const Result<PartitionIndex>& count) {
  using F = field::PartitionsResponse;
  write_frame(transport_, Command::partitions_response, [&](pbf_writer& body) {
    if (count) body.add_uint32(F::kCount, *count);
    body.add_uint64(F::kRequest, request);
    body.add_uint32(F::kOutcome, count ? F::kSuccess : F::kFailed);
    if (!count) add_refusal(body, F::kError, F::kMessage, refusal_for(count.error()));
  });
}

void Replies::producer_success(std::uint64_t request, const ProducerAdmission& admission) {
  using F = field::ProducerSuccess;
  write_frame(transport_, Command::producer_success, [&](pbf_writer& body) {
    body.add_uint64(F::kRequest, request);
    add_text(body, F::kName, admission.name);
    body.add_int64(F::kLastSequence, admission.last_sequence);
    add_text(body, F::kSchemaVersion, admission.schema_version);  // Optional on the wire, but Pulsar always sends it.
    if (admission.topic_epoch) body.add_uint64(F::kTopicEpoch, *admission.topic_epoch);
    body.add_bool(F::kReady, admission.ready);
  });
}

void Replies::send_receipt(std::uint64_t producer, std::uint64_t sequence, std::uint64_t highest_sequence, EntryId id) {
  using F = field::SendReceipt;
  write_frame(transport_, Command::send_receipt, [&](pbf_writer& body) {
    body.add_uint64(F::kProducer, producer);
    body.add_uint64(F::kSequence, sequence);
    add_id(body, F::kId, {id});
    body.add_uint64(F::kHighestSequence, highest_sequence);
  });
}

void Replies::send_error(std::uint64_t producer, std::uint64_t sequence, const Refusal& refusal) {
  using F = field::SendError;
  write_frame(transport_, Command::send_error, [&](pbf_writer& body) {
    body.add_uint64(F::kProducer, producer);
    body.add_uint64(F::kSequence, sequence);
    add_refusal(body, F::kError, F::kMessage, refusal);
  });
}

void Replies::message(const MessageHeader& header, SharedBytes message) {
  using F = field::Message;
  std::string& out = transport_.output();
  write_sized(out, message.size(), [&] {
    write_command(out, Command::message, [&](pbf_writer& body) {
      body.add_uint64(F::kConsumer, header.consumer);
      add_id(body, F::kId, header.id);
      if (header.redeliveries > 0) body.add_uint32(F::kRedeliveries, header.redeliveries);
      for (const std::uint64_t word : header.ack_set) body.add_uint64(F::kAckSet, word);
      if (header.epoch) body.add_uint64(F::kEpoch, *header.epoch);
    });
    if (!header.described) return;
    ByteWriter(out).write<std::uint16_t>(kEntryMetadataMagic);
    write_sized(out, 0, [&] {
      pbf_writer metadata(out);
      metadata.add_int64(field::EntryMetadata::kTimestamp, header.described->stored_at);
      metadata.add_int64(field::EntryMetadata::kIndex, header.described->last_offset);
    });
  });
  transport_.send(std::move(message));
}

void Replies::ack_response(std::uint64_t consumer, std::uint64_t request, const std::optional<Refusal>& refusal,
                           std::optional<std::uint64_t> transaction) {
  using F = field::AckResponse;
  write_frame(transport_, Command::ack_response, [&](pbf_writer& body) {
    body.add_uint64(F::kConsumer, consumer);
    if (transaction) {
      body.add_uint64(F::kTransaction, *transaction);
      body.add_uint64(F::kCoordinator, 0);
    }
    if (refusal) add_refusal(body, F::kError, F::kMessage, *refusal);
    body.add_uint64(F::kRequest, request);
  });
}

void Replies::end_of_topic(std::uint64_t consumer) {
  write_frame(transport_, Command::end_of_topic,
              [&](pbf_writer& body) { body.add_uint64(field::About::kSession, consumer); });
}

void Replies::consumer_statistics(std::uint64_t request, const ConsumerStatistics& statistics) {
  using F = field::ConsumerStatsResponse;
  write_frame(transport_, Command::consumer_stats_response, [&](pbf_writer& body) {
    body.add_uint64(F::kRequest, request);
    body.add_double(F::kRate, statistics.messages_per_second);
    body.add_double(F::kThroughput, statistics.bytes_per_second);
    add_text(body, F::kName, statistics.name);
    body.add_int64(F::kPermits, statistics.permits);
    body.add_int64(F::kUnacknowledged, statistics.unacknowledged);
    body.add_string(F::kAddress, concat(transport_.peer().host, ':', transport_.peer().port));
    add_text(body, F::kType, statistics.type);
    body.add_int64(F::kBacklog, statistics.backlog);
  });
}

void Replies::active_consumer(std::uint64_t consumer, bool active) {
  write_frame(transport_, Command::active_consumer, [&](pbf_writer& body) {
    body.add_uint64(field::ActiveConsumer::kConsumer, consumer);
    body.add_bool(field::ActiveConsumer::kActive, active);
  });
}

void Replies::last_id(std::uint64_t request, const SentId& last, const SentId& acknowledged_through) {
  using F = field::LastIdResponse;
  write_frame(transport_, Command::last_id_response, [&](pbf_writer& body) {
    add_id(body, F::kLast, last);
    body.add_uint64(F::kRequest, request);
    add_id(body, F::kAcknowledgedThrough, acknowledged_through);
  });
}

}  // namespace braid::native
