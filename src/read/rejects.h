// Bad rows: what a run notes of one, and how later runs find it again.
//
// A bad row leaves the stream, and so would look deleted, and would be behind the watermark or the
// transaction ids for good. Say that row 7 has a NUL character:
//
//   Run 1   It notes key 7 in ReadStats::rejects, and takes that key out of the absent rows.
//   Run 2   After its window it also asks for `id IN (7)`. The row is still bad, and is noted anew.
//   Run 3   The row has been mended, and is written. Or it has been deleted, and does not come.
//
// So every run meets all rows that are bad, and its list replaces the last one. A row without a
// usable key is asked for by its cursor, and without a cursor all rows are compared.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// `fetched` has the source's column for each of the row's.
core::Reject RejectOf(const Context& context, const Positions& fetched, const source::BadRow& bad);
// For a row in the target's layout, which the target has refused.
core::Reject RejectOf(const Context& context, const pg::Row& staged, const core::Error& error);

// Fails once there are too many.
void AddReject(source::ReadStats& stats, core::Reject reject);

// The keys and constants of those that the target may have a copy of.
Rows RejectedKeys(const Target& target, const core::Rejects& rejects);
// Those of which the target has no older copy that is live.
int64 CountWithoutCopy(const Target& target, const core::Rejects& rejects);
// `rows` without those that this reading has set aside. They start with the key and the constants.
Rows WithoutRejected(const Context& context, Rows rows);

// Whether each can be asked for by its key. If not, a job without a cursor must compare all rows,
// and gives kKeylessReject as the reason.
bool AllHaveKeys(const core::Rejects& rejects);
inline constexpr const char* kKeylessReject = "a bad row has no usable key";

struct Retry {
  std::string condition;  // empty if there is nothing to ask for
  pg::Value increment;    // see source::Request
};

// For the rows that the last run set aside, other than those that meet the condition `read_anyway`.
Retry RetryBeside(const Context& context, const std::string& read_anyway);

}  // namespace tablesync::read
