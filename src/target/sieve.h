// Writes the rows that a target takes, and finds those that it refuses.
//
// The server does not say which row of a statement failed. So a statement that fails is rolled
// back, and its rows are written in parts, and a part that fails in smaller ones, down to single
// rows.
#pragma once

#include "target/target.h"
#include "target/writer.h"

namespace tablesync::target {

// Whether an error from a write says that a row's own values cannot be stored.
bool RefusesRow(const core::Error& error);
// Runs `write`, and sets Error::blames_row on such an error.
template <typename Write>
auto BlamingRows(Write write) {
  try {
    return write();
  } catch (core::Error& error) {
    error.blames_row = RefusesRow(error);
    throw;
  }
}

struct Sieve {
  // Gets each refused row. Error::column is set if the error is about one column.
  std::function<void(const pg::Row&, const core::Error&)> set_aside;
  // False while absent rows may still hold unique values, so that the caller can make room first.
  bool takes_unique_violations = true;
  // Tables that the run has yet to write. A deferred foreign key to one cannot be checked now.
  std::set<Oid> unwritten;
};

using WriteRows = std::function<Written(const pg::RowStore&)>;

// `write` must write all of the rows that it is given, or fail. With `are_independent`, they are
// new and do not refer to each other, so nothing is gained by trying them all at once.
Written WriteGoodRows(const Target& target, const pg::RowStore& rows, bool are_independent,
                      const Sieve& sieve, const WriteRows& write);

}  // namespace tablesync::target
