#include "source/foreign_table.h"

#include "core/naming.h"
#include "pg/composite.h"
#include "pg/session.h"

namespace tablesync::source {
namespace {

using core::Error;
using core::Identifier;
namespace sqlstate = core::sqlstate;

// Of two names that clash, the first is kept. A job on such a table is refused.
Columns WithLocalNames(const Columns& remote) {
  Columns columns;
  std::set<std::string> seen;
  for (Column column : remote) {
    column.name = core::AvoidSystemColumn(LocalName(column.remote_name));
    if (seen.insert(column.name).second) columns.push_back(column);
  }
  return columns;
}

std::string Definition(const Column& column, const Server& server) {
  const bool is_renamed =
      server.wrapper != "mysql_fdw" && column.name != LocalName(column.remote_name);
  return Identifier(column.name) + " " + column.declared.Sql() +
         (is_renamed ? " OPTIONS (column_name " + core::Literal(column.remote_name) + ")" : "");
}

core::Names Differences(const pg::Table& table, const Shape& remote) {
  const Columns wanted = WithLocalNames(remote.columns);
  const core::Names wanted_names = NamesOf(wanted);
  core::Names actions;
  std::map<std::string, pg::Type> present;
  for (const pg::Attribute& attribute : table.attributes) {
    present[attribute.name] = attribute.type;
    if (!core::Contains(wanted_names, attribute.name)) {
      actions.push_back("DROP COLUMN " + Identifier(attribute.name));
    }
  }
  for (const Column& column : wanted) {
    if (!present.contains(column.name)) {
      actions.push_back("ADD COLUMN " + Definition(column, *ServerOf(table)));
    } else if (present[column.name] != column.declared) {
      actions.push_back("ALTER COLUMN " + Identifier(column.name) + " TYPE " +
                        column.declared.Sql());
    }
  }
  return actions;
}

// Keeps the remote type where reading text as the declared one could drop digits or the time of
// day. The conversion to the target's type then checks each value.
void Declare(Column& column, const pg::Attribute& attribute) {
  column.name = attribute.name;
  if (!pg::HasFields(attribute.type, column.fields)) return;
  const bool is_declared_so = attribute.type.Base() == column.declared;
  column.declared = attribute.type.Base();
  const bool keep_remote_type =
      is_declared_so || column.declared.oid == column.type.oid ||
      (column.declared.IsNumber() && column.type.IsNumber()) ||
      (column.declared.oid == MONEYOID && column.type.oid == NUMERICOID) ||
      (column.declared.oid == DATEOID && column.type.IsDateOrTimestamp());
  if (keep_remote_type) return;
  column.sorts_otherwise = column.type.Category() != column.declared.Category();
  column.gains_zone = column.type.IsDateOrTimestamp() && column.declared.oid == TIMESTAMPTZOID;
  column.loses_zone = column.type.oid == TIMESTAMPTZOID && column.declared.oid == TIMESTAMPOID;
  column.type = {column.declared.oid};
  column.binary = false;
}

std::optional<core::QualifiedName> TableBehind(const pg::Table& table, const Server& server) {
  return server.driver->find_table(
      table.name, OptionsOf(pg::Call(GetForeignTable, table.oid)->options), server);
}

}  // namespace

std::optional<Server> ServerOf(const pg::Table& table) {
  if (table.kind != RELKIND_FOREIGN_TABLE) return std::nullopt;
  Server server = DescribeServer(pg::Call(GetForeignTable, table.oid)->serverid);
  return server.driver != nullptr && TableBehind(table, server) ? std::optional(server)
                                                                : std::nullopt;
}

core::QualifiedName RemoteNameOf(const pg::Table& table, const Server& server) {
  return TableBehind(table, server).value();
}

std::string LocalName(const std::string& remote_name) {
  return pg::Clip(remote_name, NAMEDATALEN - 1);
}

void RefuseClashingNames(const core::Names& remote_names) {
  std::map<std::string, std::string> by_local_name;
  for (const std::string& name : remote_names) {
    const auto [first, is_new] = by_local_name.emplace(LocalName(name), name);
    if (is_new) continue;
    throw Error(sqlstate::kDuplicateColumn,
                "the source's names " + core::Quoted(first->second) + " and " + core::Quoted(name) +
                    " would be the same in the warehouse",
                "Use a query that gives each a name of its own.",
                "A name can have " + std::to_string(NAMEDATALEN - 1) + " bytes.");
  }
}

std::optional<Shape> DescribeOrWarn(RemoteConnection& connection, const Server& server,
                                    const core::QualifiedName& table) {
  std::optional<Shape> described = connection.Describe(table);
  const std::string name = core::Quoted(LocalName(table.name));
  if (!described) {
    pg::Warn("source " + core::Quoted(server.name) + " shows no columns for " + name +
                 ", so it is left out",
             "Repair it at the source, or grant SELECT on it.");
  } else if (described->columns.size() > MaxHeapAttributeNumber) {
    pg::Warn(
        "table " + name + " has too many columns, so it is left out",
        "Read " + std::to_string(MaxHeapAttributeNumber) + " at most, with a query on the server.");
    described.reset();
  }
  return described;
}

std::string ForeignTableSql(const core::QualifiedName& name, const Server& server,
                            const core::QualifiedName& remote_name, const Shape& remote) {
  core::Names columns;
  for (const Column& column : WithLocalNames(remote.columns)) {
    columns.push_back(Definition(column, server));
  }
  return "CREATE FOREIGN TABLE " + name.Sql() + " (" + core::Join(columns) + ") SERVER " +
         Identifier(server.name) + " OPTIONS (" + server.driver->schema_option + " " +
         core::Literal(remote_name.schema) + ", table_name " + core::Literal(remote_name.name) +
         ")";
}

void FollowRemoteTable(Oid table, const Shape& remote) {
  // Holding no lock yet, two runs that see the same change cannot deadlock over it.
  const pg::Table before = pg::DescribeTable(table, NoLock);
  if (!pg::ActsFor(before.owner) || Differences(before, remote).empty()) return;
  pg::Subtransaction([&] {
    pg::AlterColumns("ALTER FOREIGN TABLE " + before.name.Sql(),
                     Differences(pg::DescribeTable(table, AccessExclusiveLock), remote));
  });
}

Shape AsIfFollowed(Shape remote) {
  remote.columns = WithLocalNames(remote.columns);
  for (pg::UniqueKey& key : remote.keys) {
    for (std::string& name : key.columns) name = core::AvoidSystemColumn(LocalName(name));
  }
  return remote;
}

Shape AsDeclared(const pg::Table& table, const Shape& remote) {
  const Columns available = WithLocalNames(remote.columns);
  const core::Names available_names = NamesOf(available);
  Shape declared = remote;
  declared.columns.clear();
  std::map<std::string, std::string> local_names;
  for (const pg::Attribute& attribute : table.attributes) {
    const std::string wanted =
        core::Find(OptionsOf(pg::Call(GetForeignColumnOptions, table.oid, attribute.number)),
                   "column_name")
            .value_or(attribute.name);
    // A column that the remote table lacks is an error only for a job that reads it.
    const auto found = FindColumn(available_names, LocalName(wanted));
    Column column =
        found ? available[*found]
              : Column{.name = wanted, .remote_name = wanted, .type = attribute.type.Base()};
    Declare(column, attribute);
    local_names.emplace(column.remote_name, column.name);
    declared.columns.push_back(column);
  }
  std::erase_if(declared.keys, [&](const pg::UniqueKey& key) {
    return std::any_of(key.columns.begin(), key.columns.end(),
                       [&](const std::string& name) { return !local_names.contains(name); });
  });
  for (pg::UniqueKey& key : declared.keys) {
    for (std::string& name : key.columns) name = local_names[name];
  }
  return declared;
}

}  // namespace tablesync::source
