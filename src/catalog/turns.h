// The time at which each target, or instance of it, was last written by a run.
//
// Locks make runs wait for each other, but two things need a row as well. Times must rise even if
// the clock goes back, or a version in a history could end before it began. And a caller in
// REPEATABLE READ must fail if another run has committed since its snapshot.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

// Returns a time that is later than any earlier run got, and no earlier than `at_least`.
TimestampTz TakeTurn(const std::string& target, const std::string& instance, TimestampTz at_least);

// Forgets the turns of a target, or of one instance of it, that no job has a checkpoint for.
void ForgetUnusedTurns(const std::string& target, const pg::Value& instance);

}  // namespace tablesync::catalog
