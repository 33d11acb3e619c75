// A job's view of its target: the layout of the rows that it writes, and the SQL fragments
// that every mode shares. In them, `t` is the target and `s` a row store in that layout.
#pragma once

#include "sync/plan.h"

namespace tablesync::sync {

// The target's column for `name`, unless it belongs to another of `rivals` by its exact name.
const pg::Attribute* MatchColumn(const pg::Table& table, const std::string& name,
                                 const core::Names& rivals);

// Whether the column takes different texts for equal, as citext does.
bool IgnoresSpelling(const pg::Attribute& column);

// A column of the row store `s`.
inline std::string Stored(std::size_t position) { return "s." + pg::StoreColumn(position); }

Positions FirstPositions(std::size_t count);

class Target {
 public:
  explicit Target(const Plan& plan);

  [[nodiscard]] pg::Types Types() const;
  [[nodiscard]] std::string Sql() const { return table.name.Sql() + " t"; }
  [[nodiscard]] std::string Column(std::size_t position) const;

  // Where a source column goes in the layout, if it is written.
  [[nodiscard]] std::optional<std::size_t> PositionOf(std::size_t source) const;

  // The rows that the job may touch; and among those, the ones that are not closed or marked.
  [[nodiscard]] std::string InScope() const;
  [[nodiscard]] std::string Live() const;
  [[nodiscard]] std::string IsOpen() const;

  [[nodiscard]] std::string KeysMatch() const;
  [[nodiscard]] std::string Differs(const Positions& positions) const;

  // The same between two stores, `s` and `o`.
  [[nodiscard]] std::string StoredKeysMatch() const;

  [[nodiscard]] bool HasRows() const;
  [[nodiscard]] int64 CountLive() const;

  pg::Table table;

  // The row layout: key, constants, then the other columns.
  std::vector<pg::Attribute> columns;
  Positions sources;            // what to read for the columns that are not constants
  std::size_t match_width = 0;  // key and constants, or zero without a key
  std::size_t first_value = 0;

  Positions updated;  // what an update in place writes
  Positions tracked;  // what opens a new version

  std::optional<std::string> started_at, ended_at;  // period, or deletion mark
  bool enforces_key = false;
  bool keys_are_unique = false;  // those of the source, also by the target's idea of equality

 private:
  void LayOut(const Plan& plan);
  void ChooseUpdated(const Plan& plan);

  core::Names scope_;  // a condition for each constant
};

}  // namespace tablesync::sync
