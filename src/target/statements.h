// The SQL that applies row stores to the target. It is plain SQL so that triggers, constraints,
// partitions and policies act as they do for anyone else. Only target/writer.cpp uses it.
#pragma once

#include "target/reinsertion.h"
#include "target/writer.h"

namespace tablesync::target {

class Statements {
 public:
  // `stamp` is when versions open and close, and rows are marked.
  Statements(const Target& target, TimestampTz stamp);

  [[nodiscard]] Written InsertAll(const pg::RowStore& rows) const;

  // Deletes the scope's rows in the same statement, so that foreign keys see only the outcome.
  [[nodiscard]] Written ReplaceAll(const pg::RowStore& rows) const;

  // With `at_once`, one statement does both, for rows that refer to each other.
  [[nodiscard]] Written Upsert(const pg::RowStore& rows, bool may_update, bool at_once) const;

  [[nodiscard]] Written AddVersions(const pg::RowStore& rows) const;

  // Gives existing rows their values of new columns. Returns how many rows that changed.
  [[nodiscard]] int64 Fill(const pg::RowStore& rows, const Positions& columns) const;

  [[nodiscard]] int64 FillKey(const pg::RowStore& rows, const Positions& former_key) const;

  // Deletes, marks or closes.
  [[nodiscard]] int64 Remove(const pg::RowStore& absent) const;

 private:
  [[nodiscard]] std::string InsertSql(const std::string& condition) const;
  [[nodiscard]] core::Options Times(job::RowEvent event) const;
  [[nodiscard]] Update Assigning(const Positions& columns, bool revives) const;
  [[nodiscard]] Update Ending(const std::string& condition) const;
  [[nodiscard]] std::string Current() const;
  void RefuseIdentityChange(const pg::RowStore& rows) const;

  const Target& target_;
  std::string stamp_;
};

}  // namespace tablesync::target
