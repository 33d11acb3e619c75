// How far each job has come. An instance is empty for jobs that have none.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

struct Position {
  pg::Value watermark;
  core::Names bookmark;  // the last key read, if a run stopped within the watermark's ties
  core::Names columns;   // those that the target's rows have been given
  bool had_rows = false;
  bool starts_over = false;  // read everything, whatever the target holds
  std::optional<TimestampTz> last_success;
  core::Options horizon;   // what the transaction-id shortcut needs to know of the last run
  bool kept_rows = false;  // the last run kept the rows that the source lacked
  pg::Value origin;  // where the rows up to the watermark came from, as Reader::Origin tells it
};

Position LoadPosition(const std::string& job, const std::string& instance);
void SavePosition(const std::string& job, const std::string& instance, const Position& position);

// For all of the job's instances, if none is given.
void DeletePosition(const std::string& job, const pg::Value& instance);
void StartOver(const std::string& job, const pg::Value& instance);

void ForgetHorizon(const std::string& job);
// The target has lost this column, so each of its jobs and instances must fill it again.
void ForgetColumn(const std::string& target, const std::string& column);

core::Names StoredInstances(const std::string& group);

// Notes that a run is writing this target, and returns a time later than any earlier run got. In
// REPEATABLE READ it fails if another run has committed since the snapshot.
TimestampTz TakeTurn(const std::string& target, const std::string& instance, TimestampTz at_least);

// Forgets the turns of a target, or of one instance of it, that no job has a position for.
void ForgetUnusedTurns(const std::string& target, const pg::Value& instance);

}  // namespace tablesync::catalog
