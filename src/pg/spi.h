// Running SQL in this database.
#pragma once

#include "pg/joins.h"
#include "pg/rows.h"

namespace tablesync::pg {

using Value = std::optional<std::string>;
using Values = std::vector<Value>;

// Row stores that a statement reads, by the name that it calls them.
using Stores = std::map<std::string, const RowStore*>;

struct Result {
  int64 processed = 0;
  std::vector<Values> rows;

  [[nodiscard]] Value Single() const { return rows.empty() ? std::nullopt : rows[0][0]; }
  [[nodiscard]] int64 Number() const { return std::stoll(Single().value_or("0")); }
  [[nodiscard]] core::Names Column() const;
};

// Parameters have type text. The result is held in memory, so it must be small.
Result Execute(const std::string& sql, const Values& parameters = {});

// For one statement that joins many rows.
Result ExecuteJoin(const std::string& sql, const Stores& stores, Joins joins = Joins::kAnyLinear);

// For fixed statements: the plan is kept for the session.
Result ExecutePrepared(const std::string& sql, const Values& parameters = {});

// The text of a fixed expression.
inline std::string Evaluate(const std::string& expression, const Values& parameters) {
  return ExecutePrepared("SELECT " + expression, parameters).Single().value_or("");
}

// Streams a query's rows. It sees `snapshot` if one is given, and our own changes up to now.
// `joins` counts only for a query of stores, since any other may be a user's.
Stream Select(const std::string& sql, const Stores& stores = {}, Snapshot snapshot = nullptr,
              Joins joins = Joins::kAnyLinear);

// Drops an object if it exists. `hint` replaces the server's advice to use CASCADE.
void Drop(const std::string& kind, const std::string& name,
          const std::string& hint = "Drop or move those objects first.");

// Runs an ALTER TABLE, and says what to do if a view is in its way.
void AlterColumns(const std::string& alter_table, const core::Names& actions);

struct ForeignRead {
  Oid table;
  Oid role;  // whose user mapping the wrapper uses: under a view, that is the view's owner
  auto operator<=>(const ForeignRead&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct QueryShape {
  core::Names names;
  Types types;
  std::set<Oid> relations;  // all that it reads, through views and partitions too
  std::set<ForeignRead> foreign_tables;
};
// Locks all of those relations until commit.
QueryShape DescribeQuery(const std::string& sql);

// False if an extension plans an INSERT into the table its own way, as TimescaleDB does.
bool HasPlainInsert(const std::string& table_sql);

void CheckSyntax(const std::string& sql);

}  // namespace tablesync::pg
