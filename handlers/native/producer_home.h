#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "braid/bytes.h"
#include "native/producer_registry.h"

// The Home that decides among the producers of one partition, and its messages.
namespace braid::native {

// A request is one of these, the address of a claim's mailbox with its size, and for `claim` the terms.
enum class ProducerVerb : char { claim = 'c', recheck = 'k', release = 'r', list = 'l' };
// The answer to the first two. After `granted` comes the epoch of an exclusive producer. The Home writes to a claim's
// mailbox when the answer has changed.
enum class ClaimAnswer : char { granted = 'g', queued = 'q', not_yet = 'n' };

std::string producer_home_key(const PartitionId& partition);
std::string encode_request(ProducerVerb verb, std::string_view mailbox);
void write_terms(std::string& out, const ProducerTerms& terms);
// The answer to `list` is the terms and the time of arrival of each producer that may write.
ProducerTerms read_terms(ByteReader& in);

std::unique_ptr<Home> make_producer_home(Broker& broker, HomeContext& context);

}  // namespace braid::native
