#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "admin/own/census.h"
#include "braid/monitor.h"

// What the doctor looks for. docs/admin-api.md lists the codes.
namespace braid::admin::own {

enum class Severity : std::uint8_t { critical, warning, info };

struct Finding {
  Severity severity = Severity::info;
  std::string_view code;
  std::string message;
  std::string advice;
  std::string command;
  double weight = 0;  // Of two with one code and severity, the heavier goes first.
  TopicName where;
  std::string subscription;
};

using Findings = std::vector<Finding>;

struct BrokerState {
  Timestamp now = 0;
  bool secured = false;
  bool disk_full = false;
};

// Says whether the disk is short of space.
bool examine_host(const BrokerState& broker, const HostReport& host, Findings& findings);
void examine_metrics(const std::vector<Metric>& metrics, Findings& findings);
// Those of one namespace.
void examine_namespace(const Call& call, const std::string& space, const Summaries& topics,
                       const std::vector<ConnectionReport>& connections, Findings& findings);
void examine_topic(const Call& call, const TopicSummary& summary, bool disk_is_short, Findings& findings);

}  // namespace braid::admin::own
