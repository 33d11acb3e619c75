#include "source/postgres/driver.h"

#include "pg/wrapper_session.h"
#include "source/postgres/connection.h"
#include "source/postgres/log.h"

namespace tablesync::source {
namespace {

Address MakeAddress(const core::Options& options) {
  Address address{.notes = {.remote_schema = "public"}};
  for (const auto& [name, value] : options) {
    if (name == "client_encoding" || name == "fallback_application_name") continue;  // ours to set
    const bool is_login =
        core::Contains({"user", "password", "sslpassword", "sslcert", "sslkey"}, name);
    (is_login ? address.mapping_options : address.server_options)[name] = value;
  }
  address.server_options["updatable"] = "false";
  address.server_options["truncatable"] = "false";
  address.server_options["fetch_size"] = "1000";
  return address;
}

std::optional<core::QualifiedName> FindTable(const core::QualifiedName& local_name,
                                             const core::Options& options,
                                             const Server& /*server*/) {
  return {{.schema = core::Find(options, "schema_name").value_or(local_name.schema),
           .name = core::Find(options, "table_name").value_or(local_name.name)}};
}

std::unique_ptr<RemoteConnection> Connect(const Server& server, const ServerNotes& notes) {
  return std::make_unique<PostgresConnection>(server, notes);
}

// A login that is borrowed from our client works only within the wrapper.
bool CanWatchWrapper(const Server& server) {
  const core::Options login = LoginOptions(server);
  return login.contains("password") ||
         (!login.contains("use_scram_passthrough") && !login.contains("gssdelegation"));
}

void CheckWrapperSnapshot(const Server& server, Oid table) {
  // Only a number of rows comes back: none from a server that is too old to check, one if the login
  // may not read pg_proc, and otherwise two.
  const int64 abilities = pg::CountInWrapperSession(table, R"(
      SELECT generate_series(1, 1 + has_table_privilege('pg_proc', 'SELECT')::int4)
      WHERE current_setting('server_version_num')::int4 >= 110000)");
  if (abilities == 0 || pg::CountInWrapperSession(
                            table, SnapshotCheck{.may_list_functions = abilities > 1}.Sql()) == 0)
    return;
  throw core::Error(
      core::sqlstate::kSerializationFailure,
      "source " + core::Quoted(server.name) +
          ": a table was rewritten, replaced or altered after postgres_fdw took its snapshot",
      "Nothing has changed. Run the job again, in a new transaction.");
}

void LimitWrapperWaits(Oid table, int milliseconds) {
  pg::CountInWrapperSession(
      table, "SELECT set_config('lock_timeout', '" + std::to_string(milliseconds) + "', true)");
}

}  // namespace

const Driver& PostgresDriver() {
  static const Driver driver{.product = "PostgreSQL",
                             .schemes = {"postgresql", "postgres"},
                             .wrapper = "postgres_fdw",
                             .schema_option = "schema_name",
                             .find_table = FindTable,
                             .make_address = MakeAddress,
                             .connect = Connect,
                             .open_log = OpenPostgresLog,
                             .can_watch_wrapper = CanWatchWrapper,
                             .check_wrapper_snapshot = CheckWrapperSnapshot,
                             .limit_wrapper_waits = LimitWrapperWaits};
  return driver;
}

}  // namespace tablesync::source
