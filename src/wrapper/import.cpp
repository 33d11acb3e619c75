#include "wrapper/import.h"

#include "source/foreign_table.h"

namespace tablesync::wrapper {

List* ImportSchema(ImportForeignSchemaStmt* statement, Oid server_oid) {
  if (statement->options != NIL) {
    throw core::Error(
        core::sqlstate::kInvalidOptionName,
        "invalid option " + core::Quoted(source::OptionsOf(statement->options).begin()->first),
        "IMPORT FOREIGN SCHEMA takes no options with this wrapper.");
  }
  const source::Server server = source::DescribeServer(server_oid);
  const auto connection = server.driver->connect(server, {});
  List* commands = NIL;
  for (const source::TableEntry& table : connection->ListTables(statement->remote_schema)) {
    const core::QualifiedName name{.schema = statement->local_schema,
                                   .name = source::LocalName(table.name)};
    if (!pg::Call(IsImportableForeignTable, name.name.c_str(), statement)) continue;
    const core::QualifiedName remote_name{.schema = statement->remote_schema, .name = table.name};
    const std::optional<source::Shape> shape =
        source::DescribeOrWarn(*connection, server, remote_name);
    if (!shape) continue;
    const std::string sql = source::ForeignTableSql(name, server, remote_name, *shape);
    commands = pg::Guard([&] { return lappend(commands, pstrdup(sql.c_str())); });
  }
  return commands;
}

}  // namespace tablesync::wrapper
