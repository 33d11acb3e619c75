#include "source/foreign_server.h"

#include "pg/compat.h"

namespace tablesync::source {

using core::Error;
namespace sqlstate = core::sqlstate;

core::Options OptionsOf(List* definitions) {
  core::Options options;
  for (int i = 0; i < list_length(definitions); ++i) {
    auto* definition = static_cast<DefElem*>(list_nth(definitions, i));
    options[definition->defname] = pg::Call(defGetString, definition);
  }
  return options;
}

Server DescribeServer(Oid oid) {
  const ForeignServer* found = pg::Call(GetForeignServer, oid);
  return {.oid = oid,
          .name = found->servername,
          .driver = DriverOfServer(oid),
          .options = OptionsOf(found->options)};
}

Server RequireServer(const std::string& name) {
  const Oid oid = pg::Call(get_foreign_server_oid, name.c_str(), true);
  if (!OidIsValid(oid)) {
    throw Error(sqlstate::kUndefinedObject, "source " + core::Quoted(name) + " does not exist",
                "Add it with sync_add_source. In psql, \\des lists the existing ones.");
  }
  return DescribeServer(oid);
}

void RequireUsage(const Server& server, const std::string& purpose) {
  if (pg::Call(pg::compat::MayUseServer, server.oid, GetUserId())) return;
  throw Error(sqlstate::kNoPrivilege, "permission denied for source " + core::Quoted(server.name),
              "To " + purpose + ", the role needs GRANT USAGE ON FOREIGN SERVER " +
                  core::Identifier(server.name) + ".");
}

core::Options LoginOptions(const Server& server) {
  try {
    core::Options options = OptionsOf(pg::Call(GetUserMapping, GetUserId(), server.oid)->options);
    options.insert(server.options.begin(), server.options.end());
    return options;
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedObject) {
      error.hint = "Give the role its own login with CREATE USER MAPPING ... SERVER " +
                   core::Identifier(server.name) + ".";
    }
    throw;
  }
}

long LoginPatience(const core::Options& options) {
  constexpr long kDefaultSeconds = 60;
  const long seconds =
      std::strtol(core::Find(options, "connect_timeout").value_or("").c_str(), nullptr, 10);
  return 1000 * (seconds > 0 ? std::min<long>(seconds, SECS_PER_DAY) : kDefaultSeconds);
}

SocketReservation::SocketReservation() {
  if (pg::Call(AcquireExternalFD)) return;
  throw Error(sqlstate::kCannotConnect, "too many connections to sources are open",
              "Raise max_files_per_process, or split the group.");
}

}  // namespace tablesync::source
