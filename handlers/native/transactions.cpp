#include "native/transactions.h"

#include <algorithm>
#include <limits>

#include "braid/text.h"
#include "native/frames.h"

namespace braid::native {
namespace {

constexpr Duration kDefaultTimeout = std::chrono::minutes(1);

Refusal no_coordinator(std::uint64_t number) {
  return {ServerError::coordinator_not_found, concat("there is only transaction coordinator 0, and not ", number)};
}

// Answers one request to the coordinator.
struct Answer {
  Link& link;
  Command asked;
  std::uint64_t request;

  void operator()(std::uint64_t transaction, const std::optional<Refusal>& refusal) const {
    using F = field::Transaction;
    write_frame(link.transport, static_cast<Command>(static_cast<std::uint32_t>(asked) + 1), [&](pbf_writer& body) {
      body.add_uint64(F::kRequest, request);
      body.add_uint64(F::kId, transaction);
      body.add_uint64(F::kCoordinator, 0);
      if (refusal)
        add_refusal(body, field::TransactionResponse::kError, field::TransactionResponse::kMessage, *refusal);
    });
  }
};

template <typename T>
std::optional<Refusal> refusal_in(const Result<T>& outcome) {
  if (outcome) return std::nullopt;
  // Clients repeat a request on this code alone.
  if (outcome.is(Errc::busy) || outcome.is(Errc::unavailable) || outcome.is(Errc::outcome_unknown)) {
    return Refusal{ServerError::coordinator_not_found, outcome.error().message};
  }
  return transaction_refusal(outcome.error());
}

void begin(const Answer& answer, const Fields& command) {
  const std::uint64_t asked = command.number(field::NewTransaction::kTimeoutMs, 0);
  const Duration timeout(std::min<std::uint64_t>(asked, std::numeric_limits<Duration::rep>::max()));
  answer.link.client->transactions().begin(
      asked == 0 ? kDefaultTimeout : timeout,
      [answer](const Result<Transactor>& begun) { answer(begun ? begun->id : 0, refusal_in(begun)); });
}

// A partition or subscription joins with its first message or acknowledgement, so this only sees that it still can.
void check_open(const Answer& answer, std::uint64_t transaction) {
  answer.link.client->transactions().enlist(
      transactor_for(transaction), {}, Enlistment::check,
      [answer, transaction](const Result<TransactionId>& open) { answer(transaction, refusal_in(open)); });
}

void end(const Answer& answer, std::uint64_t transaction, std::uint64_t action) {
  if (action > field::Transaction::kAbort) throw Malformed(concat("END_TXN has the unknown action ", action));
  const Verdict verdict = action == field::Transaction::kCommit ? Verdict::commit : Verdict::abort;
  auto on_ended = [answer, transaction, verdict](const Result<Transactor>& ended) {
    // Only its timeout fences such a transactor, and that has aborted it.
    answer(transaction, verdict == Verdict::abort && ended.is(Errc::fenced) ? std::nullopt : refusal_in(ended));
  };
  answer.link.client->transactions().end(transactor_for(transaction), verdict, NextEpoch::same, on_ended);
}

}  // namespace

Transactor transactor_for(std::uint64_t transaction) {
  const auto id = static_cast<std::int64_t>(transaction);
  return {std::to_string(id), id, 0};
}

void answer_coordinator_connect(Link& link, const Fields& command) {
  using F = field::CoordinatorConnect;
  const std::uint64_t request = command.number(F::kRequest);
  if (const std::uint64_t number = command.number(F::kCoordinator, 0); number != 0) {
    return link.replies.error(request, no_coordinator(number), Command::coordinator_connect_response);
  }
  write_frame(link.transport, Command::coordinator_connect_response,
              [request](pbf_writer& body) { body.add_uint64(field::Outcome::kRequest, request); });
}

void answer_transaction(Link& link, Command type, const Fields& command) {
  using F = field::Transaction;
  const Answer answer{link, type, command.number(F::kRequest)};
  const std::uint64_t transaction = type == Command::new_transaction ? 0 : command.number(F::kId, 0);
  if (const std::uint64_t number = command.number(F::kCoordinator, 0); number != 0) {
    return answer(transaction, no_coordinator(number));
  }
  switch (type) {
    case Command::new_transaction:
      return begin(answer, command);
    case Command::add_partition_to_transaction:
    case Command::add_subscription_to_transaction:
      return check_open(answer, transaction);
    case Command::end_transaction:
      return end(answer, transaction, command.number(F::kAction));
    default:
      return answer(transaction, refusal_for(unsupported("ending a transaction on one partition or subscription")));
  }
}

}  // namespace braid::native
