#include "define/source.h"

#include "catalog/checkpoints.h"
#include "catalog/managed.h"
#include "define/capture.h"
#include "define/foreign_server.h"
#include "define/refresh.h"
#include "define/source_users.h"
#include "pg/session.h"
#include "source/uri.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Identifier;
using core::Quoted;
namespace sqlstate = core::sqlstate;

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

}  // namespace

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
  const int64 tables = RefreshSource(name, sources);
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
