#include "define/source.h"

#include "catalog/checkpoints.h"
#include "catalog/definitions.h"
#include "catalog/managed.h"
#include "define/capture.h"
#include "define/foreign_server.h"
#include "define/source_users.h"
#include "pg/named_locks.h"
#include "pg/session.h"
#include "source/foreign_table.h"
#include "source/sources.h"
#include "source/uri.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Identifier;
using core::Quoted;
namespace sqlstate = core::sqlstate;

source::Server RequireOwnSource(const std::string& name) {
  source::Server server = source::RequireServer(name);
  if (!catalog::FindSource(name)) {
    throw Error(sqlstate::kWrongObjectType,
                "server " + Quoted(name) + " was not made by sync_add_source",
                "Manage it with ALTER SERVER and DROP SERVER, or choose another name.");
  }
  if (!pg::ActsFor(pg::Call(GetForeignServer, server.oid)->owner)) {
    throw Error(sqlstate::kNoPrivilege, "permission denied for source " + Quoted(name),
                "Only its owner, the owner's members and superusers may change it.");
  }
  pg::LockUntilCommit(pg::LockSpace::kCreation, name, ExclusiveLock);
  return server;
}

bool HasMoved(const source::Server& server, const source::Address& address) {
  const auto differs = [&](const char* option) {
    return core::Find(server.options, option) != core::Find(address.server_options, option);
  };
  const std::array<const char*, 5> parts{"service", "host", "hostaddr", "port", "dbname"};
  return std::any_of(parts.begin(), parts.end(), differs);
}

void NoteChange(const source::Server& server, const source::Address& address) {
  const source::ServerNotes stored = catalog::NotesOfServer(server.name);
  if (stored.captures && !address.notes.captures) RefuseContinuousJobs(server);
  if (stored.captures && (!address.notes.captures || HasMoved(server, address) ||
                          stored.publication != address.notes.publication))
    GiveUpLog(server);
  // Nothing tells whether another address has the same rows, so no watermark is trusted there.
  if (!HasMoved(server, address) && stored.remote_schema == address.notes.remote_schema) return;
  const auto users = UsersOf(server);
  for (const auto& [table, job] : users) catalog::StartOver(job, std::nullopt);
  if (!users.empty()) {
    pg::Notice("source " + Quoted(server.name) + " has moved, so its jobs start over");
  }
}

// A new password or host must not point the jobs at other tables.
void ChooseRemoteSchema(const pg::Value& given, const std::optional<source::ServerNotes>& stored,
                        source::Uri& uri) {
  source::ServerNotes& notes = uri.address.notes;
  notes.schema_is_given = given.has_value();
  if (given) {
    notes.remote_schema = core::Trim(*given);
  } else if (stored) {
    const bool uri_names_another = uri.driver->uri_names_schema && !notes.remote_schema.empty() &&
                                   notes.remote_schema != stored->remote_schema;
    if (uri_names_another && !stored->schema_is_given.has_value()) {
      throw Error(sqlstate::kInvalidParameter,
                  "the source reads database " + Quoted(stored->remote_schema) +
                      ", and the URI names " + Quoted(notes.remote_schema),
                  "Say which of them to read, with remote_schema.");
    }
    notes.schema_is_given = stored->schema_is_given;
    if (!uri_names_another || *stored->schema_is_given) notes.remote_schema = stored->remote_schema;
  }
  if (notes.remote_schema.empty()) {
    throw Error(sqlstate::kInvalidParameter, "the URI names no database", "End it with /database.");
  }
}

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

void NameOtherSchemas(const source::Server& server, source::Sources& sources) {
  core::Names others = sources.Remote(server).ListSchemas();
  std::erase(others, sources.NotesOf(server).remote_schema);
  if (others.empty()) return;
  constexpr std::size_t kMostShown = 20;
  const std::string more = others.size() > kMostShown
                               ? " and " + std::to_string(others.size() - kMostShown) + " more"
                               : "";
  others.resize(std::min(others.size(), kMostShown));
  pg::Notice("these schemas have tables too, and each needs a source with that remote_schema: " +
             core::FormatList(others) + more);
}

int64 Refresh(const std::string& name, source::Sources& sources) {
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

}  // namespace

int64 RefreshSource(const std::string& name) {
  source::Sources sources(catalog::NotesOfServer);
  return Refresh(name, sources);
}

void RefreshSourceIfOwned(const std::string& name, source::Sources& sources) {
  const Oid server = source::RequireServer(name).oid;
  if (catalog::FindSource(name) && pg::ActsFor(pg::Call(GetForeignServer, server)->owner))
    Refresh(name, sources);
}

int64 AddSource(const std::string& name, const std::string& uri, const core::Options& options,
                bool replace) {
  source::Uri parsed = source::ParseUri(uri);
  const source::Address& address = parsed.address;
  // The arguments may have been swapped, and a name is shown to everyone.
  if (name.empty() || name.find("://") != std::string::npos || name.size() >= NAMEDATALEN) {
    throw Error(sqlstate::kInvalidParameter, "invalid source name",
                "Give a name of 1 to 63 bytes, which also names the source's schema.");
  }
  const bool exists = OidIsValid(pg::Call(get_foreign_server_oid, name.c_str(), true));
  const std::optional<source::ServerNotes> stored =
      exists && replace && RequireOwnSource(name).driver == parsed.driver
          ? catalog::FindSource(name)
          : std::nullopt;
  ChooseRemoteSchema(core::Find(options, "remote_schema"), stored, parsed);
  ChooseCapture(core::Find(options, "capture"), core::Find(options, "publication"), stored,
                *parsed.driver, parsed.address.notes);
  InstallWrapper(*parsed.driver);

  if (!exists) {
    if (OidIsValid(pg::Call(get_namespace_oid, name.c_str(), true))) {
      throw Error(sqlstate::kDuplicateObject, "schema " + Quoted(name) + " already exists",
                  "A source gets a schema of its own name: choose another.");
    }
    CreateServer(name, parsed.driver->wrapper, address.server_options);
    pg::Execute("CREATE SCHEMA " + Identifier(name));
    catalog::DeleteSource(name);  // left behind if the server was dropped by hand
  } else if (!replace) {
    throw Error(sqlstate::kDuplicateObject, "source " + Quoted(name) + " already exists",
                "Add replace => true to change it.");
  } else if (RequireOwnSource(name).driver != parsed.driver) {
    throw Error(sqlstate::kWrongObjectType,
                "source " + Quoted(name) + " is of another kind of database",
                "Drop it with sync_drop_source first.");
  }
  if (exists) {
    NoteChange(source::RequireServer(name), address);
    AlterServer(source::RequireServer(name), address.server_options);
  }
  {
    const pg::Settings quiet(core::Options{{"client_min_messages", "warning"}});
    CreateMapping(name, address.mapping_options);
  }
  catalog::SaveSource(name, address.notes);
  source::Sources sources(catalog::NotesOfServer);
  const int64 tables = Refresh(name, sources);
  if (address.notes.captures) RequireLog(source::RequireServer(name), sources);
  if (sources.Remote(source::RequireServer(name)).MayMissRows()) {
    pg::Warn("source " + Quoted(name) +
                 " has no snapshots, so a run may see its tables at different moments",
             "On the source, run ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON.");
  }
  NameOtherSchemas(source::RequireServer(name), sources);
  return tables;
}

void DropSource(const std::string& name) {
  const source::Server server = RequireOwnSource(name);
  const auto users = UsersOf(server);
  if (!users.empty()) {
    throw Error(sqlstate::kDependentObjects,
                "source " + Quoted(name) + " is used by job " + Quoted(users.begin()->second),
                "Drop its jobs first, with sync_drop_job or sync_drop_group.");
  }
  const pg::Settings quiet(core::Options{{"client_min_messages", "warning"}});
  for (const source::TableEntry& table : catalog::ManagedTables(name)) {
    pg::Drop("FOREIGN TABLE", core::QualifiedName{name, table.name}.Sql());
  }
  if (catalog::NotesOfServer(name).captures) GiveUpLog(server);  // while there is still a login
  for (const std::string& role :
       pg::ExecutePrepared(
           "SELECT CASE umuser WHEN 0 THEN 'PUBLIC' ELSE pg_catalog.quote_ident(usename) END"
           " FROM pg_catalog.pg_user_mappings WHERE srvname = $1",
           {name})
           .Column()) {
    pg::Execute("DROP USER MAPPING FOR " + role + " SERVER " + Identifier(name));
  }
  pg::Drop("SERVER", Identifier(name));
  pg::Drop("SCHEMA", Identifier(name));
  catalog::DeleteSource(name);
}

}  // namespace tablesync::define
