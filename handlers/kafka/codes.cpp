#include "kafka/codes.h"

#include "braid/text.h"

namespace braid::kafka {
namespace {

Code group_code(Errc code) {
  switch (code) {
    case Errc::denied:
      return Code::group_authorization_failed;
    case Errc::invalid_argument:
      return Code::invalid_group_id;
    case Errc::corrupt:
    case Errc::unsupported:
    case Errc::too_large:
      return Code::unknown_server_error;
    default:
      return Code::coordinator_not_available;
  }
}

Code transactor_code(Errc code) {
  switch (code) {
    case Errc::denied:
      return Code::transactional_id_authorization_failed;
    case Errc::invalid_argument:
    case Errc::limit_reached:
      return Code::invalid_request;
    case Errc::fenced:
      return Code::invalid_producer_epoch;
    case Errc::unknown_transactor:
      return Code::invalid_producer_id_mapping;
    case Errc::no_transaction:
      return Code::invalid_txn_state;
    case Errc::busy:
      return Code::concurrent_transactions;
    default:
      return group_code(code);
  }
}

// A code that makes the client try again.
Code transient_code(Operation operation) {
  if (operation == Operation::administer) return Code::request_timed_out;
  const bool on_partition = operation == Operation::append || operation == Operation::read;
  return on_partition ? Code::not_leader_or_follower : Code::leader_not_available;
}

}  // namespace

Code to_code(const Error& error, Operation operation) {
  if (operation == Operation::call_group) return group_code(error.code);
  if (operation == Operation::call_transactor) return transactor_code(error.code);
  const bool appending = operation == Operation::append;
  switch (error.code) {
    case Errc::invalid_argument:
      return appending ? Code::invalid_record : Code::invalid_topic;
    case Errc::not_found:
      return operation == Operation::find_by_id ? Code::unknown_topic_id : Code::unknown_topic_or_partition;
    case Errc::already_exists:
      return Code::topic_already_exists;
    case Errc::denied:
      return Code::topic_authorization_failed;
    case Errc::too_large:
      return Code::message_too_large;
    case Errc::limit_reached:
    case Errc::over_quota:
      return Code::policy_violation;
    case Errc::out_of_range:
      return Code::offset_out_of_range;
    case Errc::out_of_sequence:
      return Code::out_of_order_sequence_number;
    case Errc::fenced:
      return appending ? Code::invalid_producer_epoch : transient_code(operation);
    case Errc::unknown_transactor:
    case Errc::no_transaction:
      return transactor_code(error.code);
    case Errc::corrupt:
      return Code::corrupt_message;
    case Errc::unsupported:
      return appending ? Code::invalid_record : Code::unknown_server_error;
    case Errc::outcome_unknown:
      return appending ? Code::request_timed_out : transient_code(operation);
    case Errc::busy:
    case Errc::conflict:
    case Errc::moved:
    case Errc::repositioned:
    case Errc::unavailable:
      return transient_code(operation);
    case Errc::io:
      return Code::storage_error;
  }
  return Code::unknown_server_error;
}

Status to_status(Code code) {
  switch (code) {
    case Code::none:
      return {};
    case Code::group_authorization_failed:
    case Code::topic_authorization_failed:
    case Code::transactional_id_authorization_failed:
      return Error{Errc::denied, "the user lacks the right"};
    case Code::group_id_not_found:
      return Error{Errc::not_found, "there is no such group"};
    case Code::non_empty_group:
    case Code::group_subscribed_to_topic:
      return Error{Errc::busy, "the group has members"};
    default:
      return Error{Errc::unavailable, concat("Kafka error ", static_cast<int>(code))};
  }
}

}  // namespace braid::kafka
