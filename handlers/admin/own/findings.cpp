#include "admin/own/findings.h"

#include <algorithm>
#include <cmath>

#include "braid/tenancy.h"

namespace braid::admin::own {
namespace {

using Limit = std::optional<std::int64_t>;
using enum Severity;

constexpr std::int64_t kMinute = 60'000;
constexpr std::int64_t kDay = kMinute * 60 * 24;
constexpr double kNearQuota = 0.8;
constexpr double kLowDiskShare = 0.1;
constexpr std::int64_t kLowDiskBytes = std::int64_t{50} << 30;
constexpr std::int64_t kNotableLag = 1000;
constexpr std::int64_t kNotablePin = std::int64_t{16} << 20;
// A reader that keeps up still pins the ledger that it is in.
constexpr std::int64_t kNotablePinWhileRead = std::int64_t{512} << 20;
constexpr std::int64_t kBehindMs = 5 * kMinute;

std::string counted(std::int64_t number, std::string_view noun) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(static_cast<std::size_t>(at), ",");
  return concat(digits, ' ', noun, number == 1 ? "" : "s");
}

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  std::int64_t unit = 1024;
  std::string_view units = "KMGTPE";
  for (; bytes / unit >= 1024; unit *= 1024) units.remove_prefix(1);
  const std::int64_t tenths = std::llround(static_cast<double>(bytes) / static_cast<double>(unit) * 10);
  return concat(tenths / 10, '.', tenths % 10, ' ', units.front(), "iB");
}

std::string time_text(std::int64_t ms) {
  if (ms >= 2 * kDay) return counted(ms / kDay, "day");
  if (ms >= 120 * kMinute) return counted(ms / (60 * kMinute), "hour");
  if (ms >= 2 * kMinute) return counted(ms / kMinute, "minute");
  return ms >= 1000 ? counted(ms / 1000, "second") : counted(ms, "millisecond");
}

// 0 where there is no limit.
double share_of(auto used, const Limit& limit) {
  return limit.value_or(-1) > 0 ? static_cast<double>(used) / static_cast<double>(*limit) : 0;
}

// Empty if a name could be taken for an option, or could not be shown as it is.
std::string shell_command(std::string_view start, const std::vector<std::string>& names, std::string_view end = {}) {
  constexpr std::string_view kPlain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:";
  const auto is_awkward = [](unsigned char next) { return next < ' ' || next > '~' || next == '\'' || next == '\\'; };
  std::string command(start);
  for (const std::string& name : names) {
    if (name.empty() || name.front() == '-' || std::any_of(name.begin(), name.end(), is_awkward)) return {};
    command += name.find_first_not_of(kPlain) == std::string::npos ? concat(' ', name) : concat(" '", name, '\'');
  }
  return concat(command, end);
}

std::string path_of(const TopicName& name) { return concat(name.space, '/', name.local); }

std::string topic_command(std::string_view start, const TopicName& topic, std::vector<std::string> names = {},
                          std::string_view end = {}) {
  names.insert(names.begin(), path_of(topic));
  return shell_command(start, names, concat(end, topic.private_to.empty() ? "" : " --private-to ", topic.private_to));
}

void examine_listener(const ListenerReport& listener, Timestamp now, bool secured, Findings& findings) {
  const std::string named = concat("listener ", quote(listener.name), " on ", listener.address);
  if (!listener.on_loopback && !secured) {
    findings.push_back(
        {critical, "open_broker", concat("The broker has no users, so whoever reaches ", named, " may do anything."),
         "Create a superuser, and then a user for each application.", "braid users create ops --superuser"});
  }
  if (!listener.on_loopback && secured && !listener.tls) {
    findings.push_back({warning, "no_tls", concat("Passwords, tokens and messages reach ", named, " unencrypted."),
                        "Give the listener a certificate, or keep it to a network that you trust."});
  }
  if (!listener.problem.empty()) {
    findings.push_back({warning, "certificate_not_reloaded",
                        concat("The changed TLS files of ", named, " are not in use: ", listener.problem, '.'),
                        "Mend the files. The former ones serve until then, but a restart would fail."});
  }
  const std::int64_t left = listener.certificate_expires_at - now;
  if (listener.certificate_expires_at == 0 || left > 21 * kDay) return;
  findings.push_back(
      {left < 3 * kDay ? critical : warning, left > 0 ? "certificate_expiring" : "certificate_expired",
       concat("The certificate of ", named,
              left > 0 ? concat(" expires in ", time_text(left)) : concat(" expired ", time_text(-left), " ago"), '.'),
       "Replace the certificate's files. The broker takes them up without a restart."});
}

struct Rate {
  const char* what;
  const char* option;
  Limit NamespacePolicy::*of_namespace;
  Limit TopicPolicy::*of_topic;
  Flow TopicSummary::*flow;
  double Flow::*measure;

  double of(const TopicSummary& summary) const { return summary.*flow.*measure; }
};

constexpr Rate kRates[] = {
    {"publishes", "--publish-rate", &NamespacePolicy::publish_records_per_second,
     &TopicPolicy::publish_records_per_second, &TopicSummary::appended, &Flow::records_per_second},
    {"publishes", "--publish-bytes", &NamespacePolicy::publish_bytes_per_second, &TopicPolicy::publish_bytes_per_second,
     &TopicSummary::appended, &Flow::bytes_per_second},
    {"deliveries", "--dispatch-rate", &NamespacePolicy::dispatch_records_per_second,
     &TopicPolicy::dispatch_records_per_second, &TopicSummary::sent, &Flow::records_per_second},
    {"deliveries", "--dispatch-bytes", &NamespacePolicy::dispatch_bytes_per_second,
     &TopicPolicy::dispatch_bytes_per_second, &TopicSummary::sent, &Flow::bytes_per_second},
};

void examine_rate(const Rate& rate, double used, const Limit& limit, const TopicName& where, Findings& findings) {
  const double share = share_of(used, limit);
  if (share < kNearQuota) return;
  const auto amount = [&rate](std::int64_t number) {
    return rate.measure == &Flow::bytes_per_second ? size_text(number) : counted(number, "message");
  };
  const bool of_topic = !where.local.empty();
  findings.push_back(
      {warning, "rate_near_quota",
       concat(of_topic ? "Topic " : "Namespace ", quote(of_topic ? path_of(where) : where.space), " has ", rate.what,
              " of ", amount(std::llround(used)), " a second, and a quota of ", amount(*limit), '.'),
       concat("Its clients are slowed down at the quota. If they need more, raise it with ", rate.option, '.'),
       of_topic ? topic_command("braid policies show", where) : shell_command("braid policies show", {where.space}),
       share, where});
}

void examine_count(const std::string& space, std::string_view code, std::string_view noun, std::int64_t used,
                   const Limit& limit, Findings& findings) {
  const double share = share_of(used, limit);
  if (share < kNearQuota) return;
  findings.push_back({share >= 1 ? critical : warning,
                      code,
                      concat("Namespace ", quote(space), " has ", counted(used, noun), " of the ", *limit,
                             " that it may have", share >= 1 ? ", so further ones are refused." : "."),
                      concat("Remove those that are not needed, or raise the quota with --max-", noun, "s."),
                      shell_command(concat("braid ", noun, "s list --namespace"), {space}),
                      share,
                      {space}});
}

// One reader of one topic.
class ReaderExam {
 public:
  ReaderExam(const TopicName& topic, const ReaderSummary& reader, Findings& findings)
      : topic_(topic), reader_(reader), findings_(findings) {}

  void pinned(bool disk_is_short) const {
    const std::int64_t bytes = reader_.pinned_bytes;
    if (bytes < (reader_.consumers == 0 ? 1 : kNotablePinWhileRead)) return;
    const Severity if_notable = disk_is_short ? critical : warning;
    add(bytes < kNotablePin ? info : if_notable, "pins_disk",
        concat("keeps ", size_text(bytes), " on disk that retention would have removed, because ",
               counted(reader_.lag, "message"), reader_.lag == 1 ? " waits" : " wait", " for it."),
        "Have its consumers catch up. If nobody needs those messages, skip them, or set a time to live.",
        command("skip", " --all"), static_cast<double>(bytes));
  }

  void backlog(double share, const std::string& amounts, const Limit& stored_action) const {
    if (share < kNearQuota) return;
    const auto action = static_cast<BacklogAction>(stored_action.value_or(0));
    const bool evicts = action == BacklogAction::evict;
    const char* to_publishers = action == BacklogAction::hold ? "publishers are held back" : "publishes are refused";
    add(share >= 1 && !evicts ? critical : warning, share >= 1 ? "backlog_at_quota" : "backlog_near_quota",
        concat("is behind by ", amounts, ". At the quota, ", evicts ? "it loses its oldest messages" : to_publishers,
               '.'),
        "Have its consumers catch up, skip messages that nobody needs, or raise the quota.", command("describe"),
        share);
  }

  void progress() const {
    const std::int64_t due = reader_.lag - reader_.delayed;
    const auto weight = static_cast<double>(due);
    if (due <= 0) return;
    const std::string behind = concat("is ", counted(due, "message"), " behind");
    if (reader_.consumers == 0) {
      return add(due >= kNotableLag ? warning : info, "no_consumers", concat(behind, " and has no consumer."),
                 "Start its consumers. If it is no longer used, remove it.", command("describe"), weight);
    }
    if (due < kNotableLag) return;
    const double rate = reader_.sent ? reader_.sent->records_per_second : 0;
    const double ms_needed = rate > 0 ? weight / rate * 1000 : 0;
    if (ms_needed >= kBehindMs) {
      add(warning, "consumers_behind",
          concat(behind, ", which at its present rate takes ", time_text(std::llround(ms_needed)), " to read."),
          "Add consumers or speed them up, and see whether a dispatch rate holds them back.", command("describe"),
          weight);
    } else if (reader_.sent && rate == 0 && reader_.waited_ms >= kMinute) {
      add(warning, "consumers_stalled",
          concat(behind, ", and its consumers have lately taken none. They hold ", counted(reader_.held, "message"),
                 " unacknowledged."),
          "See whether they hang, or fail to acknowledge. Closing a connection frees what it holds.",
          command("describe"), weight);
    } else if (!reader_.sent && reader_.waited_ms >= kBehindMs) {
      add(warning, "consumers_behind", concat(behind, ", by at least ", time_text(reader_.waited_ms), '.'),
          "Add members or speed them up, and see whether they commit their offsets.", command("describe"), weight);
    }
  }

  void missed() const {
    if (reader_.missed == 0) return;
    add(warning, "group_missed_messages",
        concat("had not read ", counted(reader_.missed, "message"), " when retention or a purge removed them."),
        "A group holds nothing back, so keep records for longer than it stays away. Move it to the earliest offset, or "
        "its members start where auto.offset.reset says.",
        command("seek", " --to earliest"), static_cast<double>(reader_.missed));
  }

 private:
  std::string command(std::string_view verb, std::string_view end = {}) const {
    return topic_command(concat("braid subscriptions ", verb), topic_, {reader_.short_name},
                         concat(" --kind ", name_of(reader_.kind), end));
  }

  void add(Severity severity, std::string_view code, const std::string& predicate, std::string advice,
           std::string command, double weight) const {
    findings_.push_back({severity, code,
                         concat("The ", in_words(reader_.kind, reader_.short_name), " of topic ",
                                quote(path_of(topic_)), ' ', predicate),
                         std::move(advice), std::move(command), weight, topic_, reader_.name});
  }

  const TopicName& topic_;
  const ReaderSummary& reader_;
  Findings& findings_;
};

}  // namespace

bool examine_host(const BrokerState& broker, const HostReport& host, Findings& findings) {
  const bool full = broker.disk_full;
  const bool low = host.disk_bytes > 0 && share_of(host.disk_free_bytes, host.disk_bytes) < kLowDiskShare &&
                   host.disk_free_bytes < kLowDiskBytes;
  if (full || low) {
    findings.push_back(
        {full ? critical : warning, full ? "disk_full" : "disk_low",
         concat("The disk has ", size_text(host.disk_free_bytes), " free of ", size_text(host.disk_bytes),
                full ? ", which is below storage.min_free. AMQP publishers are blocked; others go on, and the broker "
                       "stops if the disk fills"
                     : "",
                ". The broker's files take ", size_text(host.data_bytes), '.'),
         "Add space, shorten retention, or purge topics. A subscription that pins the disk has its own finding.",
         "braid topics list"});
  }
  if (!host.syncs) {
    findings.push_back({warning, "sync_off",
                        "storage.sync is off, so a power cut loses messages that were acknowledged.",
                        "Remove the setting, unless the data can be made again."});
  }
  if (share_of(host.open_files, host.max_open_files) >= kNearQuota) {
    findings.push_back({warning, "open_files_near_limit",
                        concat("The broker has ", counted(host.open_files, "open file"), " of the ",
                               host.max_open_files, " that it may have, and each connection takes one."),
                        "Raise the limit, with ulimit -n or systemd's LimitNOFILE, or close connections.",
                        "braid connections list"});
  }
  if (share_of(host.resident_bytes, host.memory_limit_bytes) > 1) {
    findings.push_back({warning, "memory_over_limit",
                        concat("The broker uses ", size_text(host.resident_bytes), " of memory, and memory.limit is ",
                               size_text(host.memory_limit_bytes), '.'),
                        "Give it more memory, or fewer connections and partitions."});
  }
  for (const ListenerReport& listener : host.listeners) {
    examine_listener(listener, broker.now, broker.secured, findings);
  }
  return full || low;
}

void examine_metrics(const std::vector<Metric>& metrics, Findings& findings) {
  for (const Metric& metric : metrics) {
    const auto count = static_cast<std::int64_t>(metric.value);
    const std::string label = metric.labels.empty() ? "" : metric.labels.back().second;
    if (count == 0) continue;
    if (metric.name == "braid_messages_dropped_total" && label != "purged" && label != "deleted") {
      findings.push_back(
          {info, "messages_dropped",
           concat("Since it started, the broker has dropped ", counted(count, "message"), " as ", label, '.'),
           "If that is not intended, look the reason up in docs/monitoring.md.", "", metric.value});
    } else if (metric.name == "braid_quota_refusals_total") {
      findings.push_back({info, "quota_refusals",
                          concat("Since it started, the broker has refused ", counted(count, "request"),
                                 " for the quota ", quote(label), '.'),
                          "If that is not intended, raise the quota.", "braid namespaces list", metric.value});
    } else if (metric.name == "braid_audit_failures_total") {
      findings.push_back({warning, "audit_failures", concat("The audit log lacks ", counted(count, "event"), '.'),
                          "See that the file in audit.path can be written, and has room."});
    }
  }
}

void examine_namespace(const Call& call, const std::string& space, const Summaries& topics,
                       const std::vector<ConnectionReport>& connections, Findings& findings) {
  for (const ConnectionReport& connection : connections) {
    if (!connection.congested) continue;
    findings.push_back({info,
                        "slow_connection",
                        concat("The ", connection.handler, " client ", quote(connection.name), " at ",
                               connection.peer.host, " is not reading as fast as the broker sends."),
                        "If it stays so, look at that client and its network.",
                        shell_command("braid connections list --namespace", {space}),
                        0,
                        {space}});
  }
  const Result<NamespacePolicy> policy = call.client().tenancy().namespace_policy(space);
  if (!policy) return;
  examine_count(space, "topics_near_quota", "topic", std::ssize(topics), policy->max_topics, findings);
  examine_count(space, "connections_near_quota", "connection", std::ssize(connections), policy->max_connections,
                findings);
  for (const Rate& rate : kRates) {
    double used = 0;
    for (const SummaryPtr& summary : topics) used += summary->topic->policy.*rate.of_topic ? 0 : rate.of(*summary);
    examine_rate(rate, used, (*policy).*rate.of_namespace, {space}, findings);
  }
}

void examine_topic(const Call& call, const TopicSummary& summary, bool disk_is_short, Findings& findings) {
  const Topic& topic = *summary.topic;
  if (summary.problem) {
    findings.push_back(
        {critical, "topic_unavailable",
         concat("Part of topic ", quote(path_of(topic.name)), " does not answer: ", summary.problem->message, '.'),
         "Ask again. If it stays so, the broker's log says what failed.",
         topic_command("braid topics describe", topic.name), 0, topic.name});
  }
  for (const Rate& rate : kRates)
    examine_rate(rate, rate.of(summary), topic.policy.*rate.of_topic, topic.name, findings);
  const TopicPolicy policy = call.client().tenancy().policy_in_force(topic);
  for (const auto& [name, reader] : summary.readers) {
    if (reader.lag == 0 && reader.missed == 0) continue;
    const ReaderExam exam(topic.name, reader, findings);
    exam.pinned(disk_is_short);
    exam.progress();
    exam.missed();
    if (reader.is_group()) continue;
    exam.backlog(share_of(reader.span_bytes, policy.backlog_bytes),
                 concat(size_text(reader.span_bytes), " in one partition, where the backlog quota is ",
                        size_text(policy.backlog_bytes.value_or(0))),
                 policy.backlog_bytes_action);
    exam.backlog(share_of(reader.waited_ms, policy.backlog_ms),
                 concat("at least ", time_text(reader.waited_ms), ", where the backlog quota is ",
                        time_text(policy.backlog_ms.value_or(0))),
                 policy.backlog_ms_action);
  }
}

}  // namespace braid::admin::own
