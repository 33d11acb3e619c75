#include "define/foreign_server.h"

#include "catalog/managed.h"
#include "pg/named_locks.h"
#include "pg/relation.h"
#include "pg/session.h"
#include "pg/spi.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Identifier;
namespace sqlstate = core::sqlstate;

List* Definitions(const core::Options& options) {
  List* list = NIL;
  for (const auto& option : options) {
    pg::Guard([&] {
      list = lappend(
          list,
          makeDefElem(pstrdup(option.first.c_str()),
                      reinterpret_cast<Node*>(makeString(pstrdup(option.second.c_str()))), -1));
    });
  }
  return list;
}

Oid RequireWrapper(const std::string& wrapper) {
  if (pg::Evaluate("pg_catalog.has_foreign_data_wrapper_privilege($1, 'USAGE')", {wrapper}) !=
      "t") {
    throw Error(sqlstate::kNoPrivilege, "permission denied for foreign-data wrapper " + wrapper,
                "Have a superuser GRANT USAGE ON FOREIGN DATA WRAPPER " + wrapper + ".");
  }
  return pg::Call(get_foreign_data_wrapper_oid, wrapper.c_str(), false);
}

// SQL has no way to do this, and a new server would need new foreign tables, and so new views.
void ChangeWrapper(Oid server, Oid wrapper) {
  pg::Guard([&] {
    Relation servers = table_open(ForeignServerRelationId, RowExclusiveLock);
    HeapTuple row = SearchSysCacheCopy1(FOREIGNSERVEROID, ObjectIdGetDatum(server));
    if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for foreign server %u", server);
    auto* form = reinterpret_cast<Form_pg_foreign_server>(GETSTRUCT(row));
    changeDependencyFor(ForeignServerRelationId, server, ForeignDataWrapperRelationId,
                        std::exchange(form->srvfdw, wrapper), wrapper);
    CatalogTupleUpdate(servers, &row->t_self, row);
    table_close(servers, RowExclusiveLock);
    CommandCounterIncrement();
  });
}

// Each table is locked, so that no session goes on with the old wrapper's functions.
void MoveToWrapper(const source::Server& server) {
  const Oid wrapper = RequireWrapper(server.driver->wrapper);
  for (const std::string& number :
       pg::Execute(
           "SELECT ftrelid FROM pg_catalog.pg_foreign_table WHERE ftserver = $1::oid ORDER BY 1",
           {std::to_string(server.oid)})
           .Column()) {
    const pg::Table table = pg::DescribeTable(std::stoul(number), AccessExclusiveLock);
    core::Names drops;
    for (const auto& [name, value] :
         source::OptionsOf(pg::Call(GetForeignTable, table.oid)->options)) {
      if (name != server.driver->schema_option && name != "table_name")
        drops.push_back("DROP " + Identifier(name));
    }
    if (!drops.empty())
      pg::Execute("ALTER FOREIGN TABLE " + table.name.Sql() + " OPTIONS (" + core::Join(drops) +
                  ")");
    pg::Call(CacheInvalidateRelcacheByRelid, table.oid);
  }
  ChangeWrapper(server.oid, wrapper);
  pg::Notice("source " + core::Quoted(server.name) + " now uses " + server.driver->wrapper +
             " in place of " + server.wrapper);
}

}  // namespace

source::Server RequireOwnSource(const std::string& name) {
  source::Server server = source::RequireServer(name);
  if (!catalog::FindSource(name)) {
    throw Error(sqlstate::kWrongObjectType,
                "server " + core::Quoted(name) + " was not made by sync_add_source",
                "Manage it with ALTER SERVER and DROP SERVER, or choose another name.");
  }
  if (!pg::ActsFor(pg::Call(GetForeignServer, server.oid)->owner)) {
    throw Error(sqlstate::kNoPrivilege, "permission denied for source " + core::Quoted(name),
                "Only its owner, the owner's members and superusers may change it.");
  }
  pg::LockUntilCommit(pg::LockSpace::kCreation, name, ExclusiveLock);
  return server;
}

void InstallWrapper(const source::Driver& driver) {
  const std::string& wrapper = driver.wrapper;
  if (wrapper == source::kOwnWrapper ||
      OidIsValid(pg::Call(get_extension_oid, wrapper.c_str(), true)))
    return;
  if (pg::ExecutePrepared("SELECT FROM pg_catalog.pg_available_extensions WHERE name = $1",
                          {wrapper})
          .processed == 0) {
    throw Error(sqlstate::kUndefinedFile,
                "extension " + wrapper + " is not installed on this server",
                "Install PostgreSQL's contrib modules.");
  }
  if (!pg::Call(superuser)) {
    throw Error(sqlstate::kNoPrivilege, "extension " + wrapper + " is missing from this database",
                "Have a superuser run CREATE EXTENSION " + wrapper +
                    ", and GRANT USAGE ON FOREIGN DATA WRAPPER " + wrapper + ".");
  }
  pg::Execute("CREATE EXTENSION " + wrapper);
}

void CreateServer(const std::string& name, const std::string& wrapper,
                  const core::Options& options) {
  RequireWrapper(wrapper);
  core::Names list;
  for (const auto& [option, value] : options)
    list.push_back(Identifier(option) + " " + core::Literal(value));
  pg::Execute("CREATE SERVER " + Identifier(name) + " FOREIGN DATA WRAPPER " + wrapper +
              " OPTIONS (" + core::Join(list) + ")");
}

void AlterServer(const source::Server& server, const core::Options& options) {
  if (server.wrapper != server.driver->wrapper) MoveToWrapper(server);
  core::Names changes;
  for (const auto& [name, value] : server.options) {
    if (!options.contains(name)) changes.push_back("DROP " + Identifier(name));
  }
  for (const auto& [name, value] : options) {
    changes.push_back((server.options.contains(name) ? "SET " : "ADD ") + Identifier(name) + " " +
                      core::Literal(value));
  }
  pg::Execute("ALTER SERVER " + Identifier(server.name) + " OPTIONS (" + core::Join(changes) + ")");
}

// Not as SQL text, which an error's context, the statement log and pg_stat_statements would show.
void CreateMapping(const std::string& server, const core::Options& options) {
  pg::Execute("DROP USER MAPPING IF EXISTS FOR CURRENT_USER SERVER " + Identifier(server));
  List* definitions = Definitions(options);
  pg::Guard([&] {
    CreateUserMappingStmt* statement = makeNode(CreateUserMappingStmt);
    statement->user = makeNode(RoleSpec);
    statement->user->roletype = ROLESPEC_CURRENT_USER;
    statement->servername = pstrdup(server.c_str());
    statement->options = definitions;
    CreateUserMapping(statement);
    CommandCounterIncrement();
  });
}

}  // namespace tablesync::define
