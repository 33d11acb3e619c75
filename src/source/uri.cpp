#include "source/uri.h"

#include <libpq-fe.h>

#include "source/my_session.h"

namespace tablesync::source {
namespace {

[[noreturn]] void RefuseUri(const std::string& why) {
  throw core::Error(core::sqlstate::kInvalidParameter, "invalid source URI",
                    "Write postgresql://user:password@host:5432/database or "
                    "mysql://user:password@host:3306/database. In a password, write @ as %40, "
                    "/ as %2F and % as %25.",
                    why);
}

core::Options ParseWithLibpq(const std::string& after_scheme) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(("postgresql://" + after_scheme).c_str(), nullptr), PQconninfoFree);
  if (!parsed) RefuseUri("It is malformed, or has an unknown parameter after the question mark.");
  core::Options options;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options[option->keyword] = option->val;
  }
  // With a bare @ or / in a password, its tail would end up in an option that anyone can read.
  for (const char* name : {"host", "port", "dbname"}) {
    if (core::Find(options, name).value_or("").find('@') != std::string::npos) {
      RefuseUri("It has more than one @, or a / before the @.");
    }
  }
  if (core::Find(options, "port").value_or("").find_first_not_of("0123456789,") !=
      std::string::npos) {
    RefuseUri("Its port is not a number.");
  }
  return options;
}

Address PostgresAddress(const core::Options& options) {
  Address address{core::Dialect::kPostgres, {}, {}, {"public", {}}};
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

Address MyAddress(const core::Options& options) {
  const core::Options server_names{{"host", "host"},
                                   {"port", "port"},
                                   {"sslrootcert", "ssl_ca"},
                                   {"sslcert", "ssl_cert"},
                                   {"sslkey", "ssl_key"}};
  Address address{core::Dialect::kMySql, {{"character_set", "utf8mb4"}}, {}, {}};
  for (const auto& [name, value] : options) {
    if (name == "user" || name == "password") {
      address.mapping_options[name == "user" ? "username" : name] = value;
    } else if (name == "dbname") {
      address.notes.remote_schema = value;
    } else if (name == "sslmode") {
      ParseTlsMode(value);
      address.notes.sslmode = value;
    } else if (server_names.contains(name)) {
      address.server_options[server_names.at(name)] = value;
    } else {
      RefuseUri("A MySQL source takes sslmode, sslrootcert, sslcert and sslkey, but not " + name +
                ".");
    }
  }
  return address;
}

}  // namespace

Address ParseUri(const std::string& uri) {
  const std::string trimmed = core::Trim(uri);
  const std::size_t scheme_end = trimmed.find("://");
  const std::string scheme = core::Lower(trimmed.substr(0, scheme_end));
  const bool is_postgres = scheme == "postgresql" || scheme == "postgres";
  if (scheme_end == std::string::npos ||
      (!is_postgres && scheme != "mysql" && scheme != "mariadb")) {
    RefuseUri("It must start with postgresql://, postgres://, mysql:// or mariadb://.");
  }
  const core::Options options = ParseWithLibpq(trimmed.substr(scheme_end + 3));
  return is_postgres ? PostgresAddress(options) : MyAddress(options);
}

}  // namespace tablesync::source
