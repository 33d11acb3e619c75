// Checks the options of tablesync_fdw's servers, user mappings, tables and columns.

#include <charconv>

#include "source/foreign_server.h"
#include "source/remote.h"

namespace tablesync::wrapper {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

core::Names OptionsFor(Oid catalog) {
  switch (catalog) {
    case ForeignServerRelationId:
      return {"driver", "host", "port", "dbname", "sslmode", "sslrootcert", "connect_timeout"};
    case UserMappingRelationId:
      return {"user", "username", "password", "password_required", "sslcert", "sslkey"};
    case ForeignTableRelationId:
      return {"schema_name", "dbname", "table_name", "invalid_char"};
    case AttributeRelationId:
      return {"column_name"};
    default:
      return {};
  }
}

void CheckNumber(const std::string& name, const std::string& value, int most) {
  int number = 0;
  const auto [stop, problem] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (problem == std::errc() && *stop == '\0' && number >= 1 && number <= most) return;
  throw Error(sqlstate::kInvalidParameter, "invalid value for option " + core::Quoted(name),
              "Give a whole number from 1 to " + std::to_string(most) + ".");
}

// With these, a role could log in as the server's own account does.
void CheckPrivilege(const std::string& name, const std::string& value) {
  bool is_required = false;
  if (name == "password_required" && !parse_bool(value.c_str(), &is_required)) {
    throw Error(sqlstate::kInvalidParameter, "invalid value for option " + core::Quoted(name),
                "Give 'true' or 'false'.");
  }
  if (is_required || pg::Call(superuser)) return;
  throw Error(sqlstate::kNoPrivilege, "only a superuser may set option " + core::Quoted(name),
              "Log in with a password, or have a superuser make the user mapping.");
}

void CheckDriver(const core::Options& options) {
  const source::Driver* driver = source::DriverOfWrapper(source::kOwnWrapper, options);
  if (driver != nullptr && driver->wrapper == source::kOwnWrapper) return;
  throw Error(sqlstate::kInvalidParameter, "option \"driver\" must be 'mysql' or 'sqlserver'",
              "For PostgreSQL, use postgres_fdw.");
}

void Validate(const core::Options& options, Oid catalog) {
  const core::Names valid = OptionsFor(catalog);
  for (const auto& [name, value] : options) {
    if (!core::Contains(valid, name)) {
      throw Error(sqlstate::kInvalidOptionName, "invalid option " + core::Quoted(name),
                  valid.empty() ? "There are no valid options here."
                                : "The valid options here are " + core::Join(valid) + ".");
    }
    if (name == "port") CheckNumber(name, value, std::numeric_limits<uint16>::max());
    if (name == "connect_timeout") CheckNumber(name, value, SECS_PER_DAY);
    if (name == "sslmode") source::ParseTlsMode(value);
    if (name == "password_required" || name == "sslcert" || name == "sslkey")
      CheckPrivilege(name, value);
  }
  for (const auto& [one, other] :
       {std::pair("user", "username"), std::pair("schema_name", "dbname")}) {
    if (options.contains(one) && options.contains(other)) {
      throw Error(sqlstate::kInvalidParameter,
                  "options " + core::Quoted(one) + " and " + core::Quoted(other) + " mean the same",
                  "Give one of them.");
    }
  }
  if (catalog == ForeignServerRelationId) CheckDriver(options);
}

}  // namespace

extern "C" {
PG_FUNCTION_INFO_V1(tablesync_fdw_validator);
Datum tablesync_fdw_validator(PG_FUNCTION_ARGS) {
  List* options = untransformRelOptions(PG_GETARG_DATUM(0));
  pg::Entry([&] { Validate(source::OptionsOf(options), PG_GETARG_OID(1)); });
  PG_RETURN_VOID();
}
}

}  // namespace tablesync::wrapper
