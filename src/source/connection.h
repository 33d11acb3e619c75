// A database that answers SELECTs. This is all that differs between the ways of reading.
#pragma once

#include "core/my_types.h"
#include "core/user_sql.h"
#include "pg/relation.h"
#include "pg/spi.h"

namespace tablesync::source {

struct Column {
  std::string name;
  std::string remote_name;
  pg::Type declared;  // what a new target column gets
  pg::Type type;      // what the values arrive as
  bool not_null = false;
  bool binary = false;  // PostgreSQL: both sides have this very type, and its binary form is safe
  core::MyType my_type{{}, core::MyKind::kPlain};
  bool sorts_otherwise = false;  // it is declared as another kind of value than the source has
  bool names_objects = false;  // PostgreSQL: its text can change without a write, as a regclass can
  bool is_money = false;       // PostgreSQL: it travels as numeric, since its scale is the locale's
  core::Names fields;          // PostgreSQL: those of a composite type, as FieldsOf lists them
  bool stamps_updates = false;  // MySQL: the server sets it whenever the row changes
};

using Columns = std::vector<Column>;

core::Names NamesOf(const Columns& columns);
pg::Types TypesOf(const Columns& columns);

// What reading cost, and what it had to change.
struct Tally {
  int64 bytes_read = 0;
  int64 values_changed = 0;
  int64 unreal_dates = 0;
};

struct Fetch {
  std::string sql;
  Columns columns;
  std::size_t key_width = 0;  // leading columns that name a row in an error
  std::optional<std::string> invalid_char;
  Tally* tally = nullptr;
};

struct Clock {
  TimestampTz instant;
  Timestamp wall_time;  // in the source's own time zone
};

class Connection : pg::Pinned {
 public:
  virtual ~Connection() = default;

  [[nodiscard]] virtual core::Dialect dialect() const { return core::Dialect::kPostgres; }
  [[nodiscard]] virtual core::Quoting quoting() const { return {}; }
  [[nodiscard]] virtual std::string Method() const = 0;

  // A column as SQL: in the select list, in comparisons, where letter case must count, and tested
  // for having no value.
  [[nodiscard]] virtual std::string Fetched(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string Compared(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string Exact(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string IsNull(const Column& column) const {
    return column.not_null ? "" : Named(column) + " IS NULL";
  }

  // `text` is a value of the column's type, as the warehouse prints it.
  [[nodiscard]] virtual std::string Literal(const Column& /*column*/,
                                            const std::string& text) const {
    return core::Literal(text);
  }

  // A snapshot covers rows, but not names and columns: a table that is truncated, or swapped for
  // another, after the snapshot shows rows that it never had. Each kind of source rules that out
  // with one of these two.
  //
  // LockBeforeSnapshot is called for all of a run's sources before any is described or read.
  // `from` is a FROM clause, with its WHERE.
  virtual void LockBeforeSnapshot(const std::string& /*from*/) {}
  // CheckSnapshot is called once they are described, and again once they are read. It raises a
  // serialization failure, which is worth a new try.
  virtual void CheckSnapshot() {}

  // One stream at a time, and each is read to its end.
  virtual pg::Stream Stream(Fetch fetch) = 0;

  // No earlier than the snapshot that the streams see.
  virtual Clock Now() = 0;

 protected:
  [[nodiscard]] std::string Named(const Column& column) const {
    return core::Identifier(column.remote_name, dialect());
  }
};

struct RemoteTable {
  Columns columns;
  std::vector<pg::UniqueKey> keys;
  bool keys_hold = true;     // false for an inheritance parent, whose children may repeat a key
  bool is_one_heap = false;  // PostgreSQL: an ordinary table without heirs
  bool lengths_hold = true;  // false for a MySQL view, whose column lengths are estimates
  double row_estimate = -1;
};

struct Listed {
  std::string name;
  bool is_view;
};

// Where a PostgreSQL source stands, for the transaction-id shortcut.
struct Horizon {
  std::string obstacle;  // why ids do not tell this source's changes; the rest is then unset
  int64 oldest_running = 0;
  int64 next = 0;
  std::string server, tables, columns;  // these differ once ids no longer tell the changes
  bool hashes_alike = false;            // as the warehouse
};

// A read-only session on another server, within one snapshot.
class RemoteConnection : public Connection {
 public:
  virtual Horizon ReadHorizon(const core::QualifiedName& /*table*/) {
    return {"the source is not PostgreSQL"};
  }
  virtual std::vector<Listed> ListTables(const std::string& schema) = 0;
  virtual std::optional<RemoteTable> Describe(const core::QualifiedName& table) = 0;

  virtual Columns DescribeQuery(const std::string& sql) = 0;

  // Comes before any rows of `from` are read over this connection. Fails if some would be hidden,
  // or differ from those that the foreign table shows. `has_user_sql`: it may call functions.
  virtual void PrepareToRead(const std::string& from, bool has_user_sql) = 0;

  // Whether the source measures a text's length as the warehouse does.
  [[nodiscard]] virtual bool CountsAsWarehouse() const {
    return GetDatabaseEncoding() != PG_SQL_ASCII;
  }
};

// Adds the column and the row's key to an error about one value. Other errors pass unchanged.
void NameValue(core::Error& error, const Columns& columns, std::size_t column,
               std::size_t key_width, const pg::Row& row);

}  // namespace tablesync::source
