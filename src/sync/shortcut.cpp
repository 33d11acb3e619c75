#include "sync/shortcut.h"

#include "source/postgres/horizon.h"

namespace tablesync::sync {
namespace {

// Well within the 2^31 in which transaction ids can be compared.
constexpr int64 kLongestDistance = int64{1} << 30U;

}  // namespace

Shortcut::Shortcut(const Plan& plan, const Target& target, core::Options last_run)
    : target_(target),
      last_run_(std::move(last_run)),
      horizon_(plan.reader.ReadHorizon(target.sources)),
      obstacle_(horizon_.obstacle) {
  if (obstacle_.empty() && !target.keys_are_unique)
    obstacle_ = "the source does not enforce the key";
  if (!obstacle_.empty()) return;
  for (const std::size_t source : target.sources) {
    columns_ += plan.column(source).remote_name + " " + plan.column(source).type.Sql() + ",";
  }
  seal_.emplace(target);
  obstacle_ = seal_->Obstacle();
  if (obstacle_.empty()) {
    obstacle_ = WhatChanged();
  } else {
    seal_.reset();
  }
}

std::string Shortcut::WhatChanged() const {
  if (last_run_.empty()) return "no earlier run of this definition can be built on";
  const core::Options now = Facts();
  for (const auto& [fact, words] :
       {std::pair("server", "the source has restarted or was replaced"),
        std::pair("tables", "the source table was rewritten or replaced"),
        std::pair("source_columns", "the source's columns or enums changed"),
        std::pair("read_columns", "the columns that are read changed")}) {
    if (core::Find(last_run_, fact) != now.at(fact)) return words;
  }
  const bool is_in_range =
      horizon_.next >= std::stoll(last_run_.at("next")) &&
      horizon_.next - std::stoll(last_run_.at("oldest_running")) < kLongestDistance;
  return is_in_range ? "" : "the source's transaction ids are too far from the last run's";
}

std::string Shortcut::ChangedRows() const {
  return source::WrittenSince(std::stoll(last_run_.at("oldest_running")));
}

bool Shortcut::CheckTarget() {
  if (seal_) reading_ = seal_->Read();
  if (obstacle_.empty() && core::Find(last_run_, "target") != Facts().at("target")) {
    obstacle_ = "someone else changed the target";
  }
  return obstacle_.empty();
}

void Shortcut::Track(const pg::RowStore& keys, const std::function<void()>& write) {
  const bool looks_up = target_.IsLookupCheaper(keys);
  const auto read = [&] { return seal_ ? seal_->Read(looks_up ? &keys : nullptr).digest : 0; };
  const uint64 before = read();
  write();
  reading_.digest ^= before ^ read();
}

core::Options Shortcut::Facts() const {
  if (!seal_) return {};
  return {{"oldest_running", std::to_string(horizon_.oldest_running)},
          {"next", std::to_string(horizon_.next)},
          {"server", horizon_.server},
          {"tables", horizon_.tables},
          {"source_columns", horizon_.columns},
          {"read_columns", columns_},
          {"target", std::to_string(reading_.digest ^ seal_->OfLayout())}};
}

}  // namespace tablesync::sync
