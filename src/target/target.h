// A job's view of its target: the layout of the rows that it writes, and the SQL fragments that
// all statements share. In them, `t` is the target and `s` a row store in that layout.
//
// The layout has the key first, then the constants, then the other columns that both the job and
// the table have. So a row's first `match_width` values are what finds it in the target.
#pragma once

#include "job/plan.h"
#include "pg/citus.h"

namespace tablesync::target {

using job::Plan;
using source::Positions;

// Whether the column treats texts that are spelled differently as equal, as citext does.
bool IgnoresSpelling(const pg::Attribute& column);

// A column of the row store `s`.
inline std::string Staged(std::size_t position) { return "s." + pg::StoreColumn(position); }

core::Names StagedColumns(const Positions& positions);
Positions FirstPositions(std::size_t count);

std::string RowText(const core::Names& values);
// Two select items: the values as one text, and which copy of that text the row is.
std::string NumberedCopies(const core::Names& values);

// A column of the table, and what the job puts into it.
struct LayoutColumn : pg::Attribute {
  const job::MappedColumn* mapped;  // in the plan's map
};

class Target {
 public:
  // Describes the table as it is now. The plan must outlive this object.
  explicit Target(const Plan& plan);
  // A table that is not so yet. `from` is a FROM item with its columns, and can only be read.
  Target(const Plan& plan, pg::Table described, std::string from);
  // The table that a first run would create. Only its layout is of use.
  static Target AsIfCreated(const Plan& plan);

  [[nodiscard]] pg::Types Types() const;
  [[nodiscard]] pg::Types KeyTypes() const;  // with those of the constants
  [[nodiscard]] std::string Sql() const { return from_ + " t"; }
  [[nodiscard]] std::string Column(std::size_t position) const;

  [[nodiscard]] core::Names Columns(const Positions& positions) const;
  [[nodiscard]] Positions OtherThan(const Positions& positions) const;
  // The table's names for the key's columns, and for the constants.
  [[nodiscard]] core::Names KeyNames() const { return NamesBetween(0, key_width); }
  [[nodiscard]] core::Names ConstantNames() const { return NamesBetween(key_width, first_value); }
  // The source's columns that are written, in the layout's order.
  [[nodiscard]] Positions SourceColumns() const;
  // The map's names for them.
  [[nodiscard]] core::Names FilledColumns() const;
  // The names of the columns that get the run's time when this happens to a row.
  [[nodiscard]] core::Names TimedOn(job::RowEvent event) const;
  // Where a source column goes in the layout, if it is written.
  [[nodiscard]] std::optional<std::size_t> PositionOf(std::size_t source) const;

  // The columns in which a difference makes a run write.
  [[nodiscard]] Positions WrittenColumns() const;

  // The rows that the job may touch; and among those, the ones that are not closed or marked.
  [[nodiscard]] std::string InScope() const;
  [[nodiscard]] std::string HasConstant(std::size_t position) const;  // one term of that
  [[nodiscard]] std::string Live() const;
  [[nodiscard]] std::string IsOpen() const;
  // The same for an index, as the server prints its predicate. It needs `ended_at`.
  [[nodiscard]] std::string OpenPredicate() const;

  [[nodiscard]] std::string KeysMatch() const;
  // A row that was stored before a column joined the key may have no value in it.
  [[nodiscard]] std::string LacksKey() const;
  // Whether `t` and `s` differ in any of these columns, or are the same in all of them.
  [[nodiscard]] std::string Differs(const Positions& positions) const;
  [[nodiscard]] std::string Same(const Positions& positions) const;
  // Equal keys in two stores, `s` and `o`.
  [[nodiscard]] std::string StagedKeysMatch() const;

  // A condition on `s` alone: no row of the target meets `condition` with it.
  [[nodiscard]] std::string Lacks(const std::string& condition) const;
  // A condition between `t` and the absent rows `s` that a comparison found.
  [[nodiscard]] std::string IsAbsentRow(const pg::RowStore& absent) const;
  // Whether absent rows are known by all their values, and not by key or place.
  [[nodiscard]] bool FindsRowsByContent() const { return distribution && !enforces_key; }

  // For statements on the target that also read `rows` as _sync_rows.
  pg::Result Execute(const std::string& sql, const pg::RowStore& rows,
                     pg::Joins joins = pg::Joins::kAnyLinear) const;
  // Runs an INSERT, after the queries of `with` if there are any. Returns the number of new rows.
  int64 Insert(const std::string& insert, const pg::RowStore& rows,
               pg::Joins joins = pg::Joins::kAnyLinear, const std::string& with = "") const;
  void ForEach(const std::string& sql, const pg::RowStore& rows,
               const std::function<void(const pg::Row&)>& visit,
               pg::Joins joins = pg::Joins::kAnyLinear) const;
  // For a join on KeysMatch, which in a history must be limited to open versions. Look-ups follow
  // the source's order, which is close to the target's; a hash join that spills would visit the
  // target's pages once for each of its batches.
  [[nodiscard]] pg::Joins ByKey() const {
    return enforces_key ? pg::Joins::kByIndex : pg::Joins::kAnyLinear;
  }

  // Whether looking these rows up by key takes less than a scan of the target.
  [[nodiscard]] bool IsLookupCheaper(const pg::RowStore& rows) const;
  // Whether pg::ScanHeap gives the same rows as a query for those in scope.
  [[nodiscard]] bool IsOneHeap() const;
  // For such a scan: the number of the column `ended_at`, or zero.
  [[nodiscard]] AttrNumber EndedAtNumber() const;
  [[nodiscard]] bool HasRows() const;
  [[nodiscard]] bool HasLiveRows() const;
  [[nodiscard]] int64 CountLive() const;

  pg::Table table;
  std::optional<pg::Distribution> distribution;
  core::WritePolicy policy;

  std::vector<LayoutColumn> columns;
  std::size_t key_width = 0;
  std::size_t match_width = 0;  // key and constants, or zero without a key
  std::size_t first_value = 0;  // where the other columns begin

  Positions updated;  // what an update in place writes
  Positions tracked;  // what opens a new version

  // Those that get the run's time. They are not in the layout.
  std::vector<LayoutColumn> time_columns;
  std::optional<std::string> ended_at;  // the one that is NULL while a row is live
  bool enforces_key = false;            // a unique index allows one live row for each key
  bool keys_are_unique = false;  // those of the source, also by the target's idea of equality

 private:
  void LayOut(const Plan& plan);
  void ChooseUpdated(const Plan& plan);
  void FindTimeColumns(const Plan& plan);
  [[nodiscard]] core::Names NamesBetween(std::size_t first, std::size_t end) const;
  [[nodiscard]] bool HasKeyIndex() const;
  [[nodiscard]] bool HasRowsWhere(const std::string& condition) const;

  std::string from_;
};

}  // namespace tablesync::target
