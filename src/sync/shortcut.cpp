#include "sync/shortcut.h"

#include "source/pq_horizon.h"

namespace tablesync::sync {
namespace {

// Well within the 2^31 in which transaction ids can be compared.
constexpr int64 kLongestDistance = int64{1} << 30U;

}  // namespace

Shortcut::Shortcut(const Plan& plan, const Target& target, const core::Options& last_run,
                   bool target_is_empty)
    : horizon_(plan.reader.ReadHorizon(target.sources)), obstacle_(horizon_.obstacle) {
  if (obstacle_.empty() && !target.keys_are_unique)
    obstacle_ = "the source does not enforce the key";
  if (!obstacle_.empty()) return;
  for (const std::size_t source : target.sources) {
    columns_ += plan.column(source).remote_name + " " + plan.column(source).type.Sql() + ",";
  }
  seal_.emplace(target);
  obstacle_ = seal_->Obstacle();
  if (!obstacle_.empty()) {
    seal_.reset();
    return;
  }
  reading_ = seal_->Read();
  obstacle_ = target_is_empty ? "the target is empty" : WhatChanged(last_run);
  if (obstacle_.empty())
    changed_rows_ = source::WrittenSince(std::stoll(last_run.at("oldest_running")));
}

std::string Shortcut::WhatChanged(const core::Options& last_run) const {
  if (last_run.empty()) return "no earlier run of this definition can be built on";
  const core::Options now = Facts();
  for (const auto& [fact, words] :
       {std::pair("server", "the source has restarted"),
        std::pair("tables", "the source table was rewritten or replaced"),
        std::pair("source_columns", "the source's columns or enums changed"),
        std::pair("read_columns", "the columns that are read changed"),
        std::pair("target", "someone else changed the target")}) {
    if (core::Find(last_run, fact) != now.at(fact)) return words;
  }
  const bool is_in_range =
      horizon_.next >= std::stoll(last_run.at("next")) &&
      horizon_.next - std::stoll(last_run.at("oldest_running")) < kLongestDistance;
  return is_in_range ? "" : "the source's transaction ids are too far from the last run's";
}

void Shortcut::CheckSeal() {
  if (seal_ && seal_->Read().digest != reading_.digest) seal_.reset();
}

void Shortcut::Reseal() {
  if (seal_) reading_ = seal_->Read();
}

core::Options Shortcut::Facts() const {
  if (!seal_) return {};
  return {{"oldest_running", std::to_string(horizon_.oldest_running)},
          {"next", std::to_string(horizon_.next)},
          {"server", horizon_.server},
          {"tables", horizon_.tables},
          {"source_columns", horizon_.columns},
          {"read_columns", columns_},
          {"target", reading_.digest}};
}

}  // namespace tablesync::sync
