#include "source/foreign_server.h"

#include "pg/compat.h"
#include "pg/foreign_scans.h"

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
  const std::string wrapper = pg::WrapperOfServer(oid);
  const core::Options options = OptionsOf(found->options);
  return {.oid = oid,
          .name = found->servername,
          .wrapper = wrapper,
          .driver = DriverOfWrapper(wrapper, options),
          .options = options};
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
    for (const auto& [alias, name] : server.driver->login_aliases) {
      if (auto given = options.extract(alias)) options.emplace(name, given.mapped());
    }
    return options;
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedObject) {
      error.hint = "Give the role its own login with CREATE USER MAPPING ... SERVER " +
                   core::Identifier(server.name) + ".";
    }
    throw;
  }
}

bool RequirePassword(const Server& server, const core::Options& login) {
  bool is_required = true;
  parse_bool(core::Find(login, "password_required").value_or("true").c_str(), &is_required);
  if (!is_required || pg::Call(superuser)) return false;
  if (core::Find(login, "password").value_or("").empty())
    RefuseWithoutPassword(server.name, "Only superusers may connect without one.");
  return true;
}

void RefuseWithoutPassword(const std::string& source, const char* why) {
  throw Error(sqlstate::kPasswordRequired, "source " + core::Quoted(source) + " needs a password",
              "Use a login with a password, or have a superuser set password_required 'false' on "
              "the user mapping.",
              why);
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
