#include "source/mysql/logged_table.h"

#include "core/mysql_statements.h"
#include "source/decoder.h"
#include "source/mysql/connection.h"

namespace tablesync::source {
namespace {

struct Described : MySqlTable {
  core::CreatedTable created;
};

Described Describe(RemoteConnection& connection, const core::QualifiedName& table) {
  // Unlike information_schema, this shows foreign keys to a login that has only SELECT.
  std::string create;
  try {
    create = *connection.Ask("SHOW CREATE TABLE " + table.Sql(connection.dialect())).at(0).at(1);
  } catch (const core::Error& error) {
    if (!error.sqlstate.starts_with("42")) throw;
    throw LogUnusable("the foreign keys of " + core::Quoted(table.name) + " cannot be seen",
                      "Grant SELECT on the whole of that table.");
  }
  return {dynamic_cast<MySqlConnection&>(connection).Find(table),
          core::ParseCreateTable(create, table.schema, connection.quoting())};
}

core::BinlogWatch WatchOf(const core::QualifiedName& table, const Described& described,
                          const core::Names& key) {
  if (described.columns.empty())
    throw LogUnusable("the columns of " + core::Quoted(table.name) + " cannot be seen");
  // The log has the server's own spelling, which may differ from ours in letter case.
  const core::QualifiedName& logged = described.logged_name;
  core::BinlogWatch watch{.name = {.schema = ToUtf8(logged.schema), .name = ToUtf8(logged.name)},
                          .column_count = described.columns.size()};
  core::Names names;
  for (const MySqlColumn& column : described.columns) names.push_back(column.name);
  for (const std::string& name : key) {
    const std::optional<std::size_t> position = core::FindName(names, name);
    if (!position) throw LogUnusable("column " + core::Quoted(name) + " cannot be seen");
    const MySqlColumn& column = described.columns[*position];
    watch.key.emplace_back(*position, ToUtf8(column.type), column.character_set.value_or("binary"));
  }
  return watch;
}

std::string DigestOf(const Described& described) {
  std::string digest = described.created.is_versioned ? "versioned " : "";
  for (const MySqlColumn& column : described.columns)
    digest += column.name + " " + column.type + " " + column.character_set.value_or("") + ",";
  return digest;
}

}  // namespace

LoggedTable DescribeLogged(RemoteConnection& connection, const core::QualifiedName& table,
                           const Columns& key, bool is_mariadb,
                           const std::function<bool(const std::string&)>& is_logged) {
  std::map<std::string, Described> tables;
  const auto describe = [&](const core::QualifiedName& name) -> const Described& {
    if (!is_logged(name.schema))
      throw LogUnusable("the source is set to ignore database " + core::Quoted(name.schema),
                        "Change binlog_do_db or binlog_ignore_db there.");
    if (!tables.contains(name.Sql())) tables[name.Sql()] = Describe(connection, name);
    return tables[name.Sql()];
  };
  // Statements such as GRANT change those without a row in the log.
  if (core::Lower(table.schema) == "mysql")
    throw LogUnusable("it is one of the server's own tables");
  const Described& own = describe(table);
  if (own.created.engine != "innodb") throw LogUnusable("it is not an InnoDB table");
  for (const MySqlColumn& column : own.columns) {
    // MariaDB allows NOW() and the like in one.
    if (is_mariadb && column.extra.find("virtual") != std::string::npos)
      throw LogUnusable("the source has a virtual column");
  }
  core::Names names;
  for (const Column& column : key) names.push_back(column.remote_name);
  LoggedTable logged{.watches = {WatchOf(table, own, names)}, .digest = DigestOf(own)};
  for (std::size_t i = 0; i < key.size(); ++i) {
    if (!logged.watches[0].key[i].IsSupported())
      throw LogUnusable("the type of key column " + core::Quoted(key[i].name) +
                        " is not supported");
  }

  std::vector<core::Cascade> cascades = own.created.cascades;
  while (!cascades.empty()) {
    const core::Cascade cascade = cascades.back();
    cascades.pop_back();
    const bool is_new = !tables.contains(cascade.parent.Sql());
    const Described& parent = describe(cascade.parent);
    core::BinlogWatch& watch =
        logged.watches.emplace_back(WatchOf(cascade.parent, parent, cascade.parent_columns));
    watch.cascades_deletes = cascade.on_delete;
    watch.cascades_updates = cascade.on_update;
    watch.is_versioned = parent.created.is_versioned;
    logged.digest += cascade.parent.Sql() + core::Join(cascade.parent_columns) +
                     (cascade.on_delete ? " d" : "") + (cascade.on_update ? " u" : "") +
                     DigestOf(parent);
    if (is_new)
      cascades.insert(cascades.end(), parent.created.cascades.begin(),
                      parent.created.cascades.end());
  }
  return logged;
}

}  // namespace tablesync::source
