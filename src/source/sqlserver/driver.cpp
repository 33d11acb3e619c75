// Without FreeTDS, this is the only file of its folder that is built.
#include "source/sqlserver/driver.h"

#include "source/sqlserver/connection.h"
#include "source/uri.h"

namespace tablesync::source {
namespace {

Address MakeAddress(const core::Options& options) {
  Address address{.notes = {.remote_schema = "dbo"}};
  for (const auto& [name, value] : options) {
    if (name == "user" || name == "password") {
      address.mapping_options[name] = value;
    } else if (core::Contains(
                   {"host", "port", "dbname", "sslmode", "sslrootcert", "connect_timeout"}, name)) {
      address.server_options[name] = value;
    } else {
      RefuseUri("A SQL Server source takes sslmode, sslrootcert and connect_timeout, but not " +
                name + ".");
    }
  }
  if (!options.contains("dbname")) RefuseUri("It names no database.");
  return address;
}

std::optional<core::QualifiedName> FindTable(const core::QualifiedName& local_name,
                                             const core::Options& options, const Server& server) {
  if (options.contains("dbname")) {
    throw core::Error(core::sqlstate::kInvalidOptionName,
                      "foreign table " + pg::DisplayName(local_name) + " has the option dbname",
                      "For SQL Server, give that to the server, and schema_name to the table.");
  }
  const std::string name = core::Find(options, "table_name")
                               .value_or(core::Find(options, "table").value_or(local_name.name));
  if (options.contains("query") ||
      std::atoi(core::Find(options, "match_column_names").value_or("1").c_str()) == 0)
    return std::nullopt;
  if (server.wrapper == kOwnWrapper || options.contains("schema_name"))
    return {{.schema = core::Find(options, "schema_name").value_or("dbo"), .name = name}};
  // Without schema_name, tds_fdw takes the name as SQL.
  const core::Names parts = core::Tokens(name, core::Dialect::kSqlServer);
  if (parts.size() != 1 && (parts.size() != 3 || parts[1] != ".")) return std::nullopt;
  return {{.schema = parts.size() == 1 ? "dbo" : core::Unquoted(parts.front()),
           .name = core::Unquoted(parts.back())}};
}

#ifdef TABLESYNC_FREETDS
constexpr const char* kOtherWrapper = "tds_fdw";

std::unique_ptr<RemoteConnection> Connect(const Server& server, const ServerNotes& /*notes*/) {
  return std::make_unique<SqlServerConnection>(server);
}
#else
constexpr const char* kOtherWrapper = "";

std::unique_ptr<RemoteConnection> Connect(const Server& /*server*/, const ServerNotes& /*notes*/) {
  throw core::Error(
      core::sqlstate::kNotSupported,
      "this build of pg_tablesync cannot read SQL Server, since it was made without FreeTDS",
      "Install FreeTDS's development files (freetds-dev), and build it again.");
}
#endif

}  // namespace

const Driver& SqlServerDriver() {
  static const Driver driver{
      .product = "SQL Server",
      .schemes = {"sqlserver", "mssql"},
      .other_wrapper = kOtherWrapper,
      .login_aliases = {{"servername", "host"}, {"database", "dbname"}, {"username", "user"}},
      .schema_option = "schema_name",
      .find_table = FindTable,
      .make_address = MakeAddress,
      .connect = Connect};
  return driver;
}

}  // namespace tablesync::source
