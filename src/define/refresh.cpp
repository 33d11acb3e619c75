#include "define/refresh.h"

#include "catalog/managed.h"
#include "define/foreign_server.h"
#include "define/source_users.h"
#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Quoted;
namespace sqlstate = core::sqlstate;

void PointAt(Oid table, const source::Server& server, const core::QualifiedName& remote_name) {
  const pg::Table described = pg::DescribeTable(table, NoLock);
  if (source::RemoteNameOf(described, server) == remote_name) return;
  pg::Execute("ALTER FOREIGN TABLE " + described.name.Sql() + " OPTIONS (SET " +
              server.driver->schema_option + " " + core::Literal(remote_name.schema) +
              ", SET table_name " + core::Literal(remote_name.name) + ")");
}

// A view on one foreign table must not keep the others from changing.
void FollowOrWarn(Oid table, const source::Shape& remote) {
  try {
    source::FollowRemoteTable(table, remote);
  } catch (const Error& error) {
    if (error.sqlstate != sqlstate::kDependentObjects) throw;
    pg::Warn(error.message, "Drop that object, refresh the source, and create the object again.",
             error.detail);
  }
}

}  // namespace

int64 RefreshSource(const std::string& name, source::Sources& sources) {
  const source::Server server = RequireOwnSource(name);
  const pg::Settings quiet(core::Options{{"client_min_messages", "warning"}});
  source::RemoteConnection& remote = sources.Remote(server);
  const std::string remote_schema = catalog::NotesOfServer(name).remote_schema;
  std::vector<source::TableEntry> tables = remote.ListTables(remote_schema);
  core::Names names;
  for (const source::TableEntry& table : tables) names.push_back(table.name);
  source::RefuseClashingNames(names);
  for (const std::string& table : names) remote.Expect({remote_schema, table});

  for (source::TableEntry& table : tables) {
    const core::QualifiedName remote_name{remote_schema, table.name};
    table.name = source::LocalName(table.name);
    const Oid existing = pg::FindRelation({name, table.name});
    const std::optional<source::Shape> described =
        source::DescribeOrWarn(remote, server, remote_name);
    if (!described) {
      table.name.clear();
    } else if (OidIsValid(existing) && catalog::IsManaged({name, table.name})) {
      PointAt(existing, server, remote_name);
      FollowOrWarn(existing, *described);
    } else {
      pg::Execute(source::ForeignTableSql({name, table.name}, server, remote_name, *described));
    }
  }
  std::erase_if(tables, [](const source::TableEntry& table) { return table.name.empty(); });
  const auto count = static_cast<int64>(tables.size());

  std::optional<std::multimap<std::string, std::string>> users;
  for (const source::TableEntry& old : catalog::ManagedTables(name)) {
    if (std::any_of(tables.begin(), tables.end(),
                    [&](const auto& table) { return table.name == old.name; })) {
      continue;
    }
    if (!users) users = UsersOf(server);
    if (users->contains(old.name)) {
      pg::Warn("source " + Quoted(name) + " no longer has table " + Quoted(old.name),
               "Alter or drop job " + Quoted(users->find(old.name)->second) + ", which reads it.");
      tables.push_back(old);
    } else {
      pg::Drop("FOREIGN TABLE", core::QualifiedName{name, old.name}.Sql());
    }
  }
  catalog::SaveManagedTables(name, tables);
  return count;
}

void RefreshSourceIfOwned(const std::string& name, source::Sources& sources) {
  const Oid server = source::RequireServer(name).oid;
  if (catalog::FindSource(name) && pg::ActsFor(pg::Call(GetForeignServer, server)->owner))
    RefreshSource(name, sources);
}

}  // namespace tablesync::define
