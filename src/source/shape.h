// What a source looks like: its columns and keys. This is plain data, and all of the source layer
// that the code for plans and targets may know.
#pragma once

#include "core/column_changes.h"
#include "core/mysql_types.h"
#include "core/sqlserver_types.h"
#include "pg/relation.h"

namespace tablesync::source {

struct Column {
  std::string name;
  std::string remote_name;
  pg::Type declared;  // what a new target column gets
  pg::Type type;      // what the values arrive as
  bool not_null = false;
  bool binary = false;  // PostgreSQL: both sides have this very type, and its binary form is safe
  core::MySqlType mysql_type{{}, core::MySqlKind::kPlain};
  core::SqlServerType sqlserver_type;
  bool sorts_otherwise = false;  // it is declared as another kind of value than the source has
  bool gains_zone = false;       // it is declared with a zone, which moves a time in a clock gap
  bool loses_zone = false;       // it is declared without one, and so arrives as the time in UTC
  bool names_objects = false;  // PostgreSQL: its text can change without a write, as a regclass can
  bool is_money = false;       // PostgreSQL: it travels as numeric, since its scale is the locale's
  core::Names fields;          // PostgreSQL: those of a composite type, as FieldsOf lists them
  bool stamps_updates = false;  // the server sets it whenever the row changes
  bool is_readable = true;      // the login may select it
  bool is_private = false;      // the job transforms it, so no message may show its values
  int number = 0;               // see core::SeenColumn for these two
  std::string revision;
};

using Columns = std::vector<Column>;

core::Names NamesOf(const Columns& columns);
pg::Types TypesOf(const Columns& columns);

using Positions = std::vector<std::size_t>;  // of columns in a row

// A column as an option names it: as core::FindName finds it, or `xmin` for a foreign table's
// `xmin_`.
std::optional<std::size_t> FindColumn(const core::Names& names, const std::string& typed);

// The comment of each column that has one, and that of the table under the empty name.
using Comments = core::Options;
// The columns of each index that has neither an expression nor a condition.
using Indexes = std::vector<core::Names>;

struct Shape {
  [[nodiscard]] core::SeenTable Seen() const;

  // Whether no two rows can agree in all of these columns, as they arrive here.
  [[nodiscard]] bool IsUnique(core::Names names) const;
  [[nodiscard]] bool HasKeyWithin(const core::Names& names) const;

  std::string identity, storage;  // see core::SeenTable
  Columns columns;
  std::vector<pg::UniqueKey> keys;
  bool keys_hold = true;        // false for an inheritance parent, whose children may repeat a key
  bool is_one_heap = false;     // PostgreSQL: an ordinary table without inheritance children
  bool is_partitioned = false;  // PostgreSQL
  bool lengths_hold = true;     // false for a view, whose column lengths are estimates
  // There is no snapshot, so a scan may miss a row that moves meanwhile, or meet it twice.
  bool rows_may_move = false;
  double row_estimate = -1;

  std::set<Oid> relations;      // those of the warehouse that reading involves
  bool uses_increment = false;  // the query or filter has {INCREMENTVALUE}
  bool uses_instance = false;   // or {INSTANCE}
};

struct TableEntry {
  std::string name;
  bool is_view;
};

}  // namespace tablesync::source
