#include "source/uri.h"

#include <libpq-fe.h>

#include "source/remote.h"

namespace tablesync::source {
namespace {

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

}  // namespace

void RefuseUri(const std::string& why) {
  throw core::Error(core::sqlstate::kInvalidParameter, "invalid source URI",
                    "Write postgresql://user:password@host:5432/database, "
                    "mysql://user:password@host:3306/database or "
                    "sqlserver://user:password@host:1433/database. In a password, write @ as %40, "
                    "/ as %2F and % as %25.",
                    why);
}

Uri ParseUri(const std::string& uri) {
  const std::string trimmed = core::Trim(uri);
  const std::size_t scheme_end = trimmed.find("://");
  if (const Driver* driver = DriverOfScheme(trimmed.substr(0, scheme_end));
      driver != nullptr && scheme_end != std::string::npos) {
    Address address = driver->make_address(ParseWithLibpq(trimmed.substr(scheme_end + 3)));
    if (driver->wrapper == kOwnWrapper) {
      ParseTlsMode(core::Find(address.server_options, "sslmode").value_or(""));
      address.server_options["driver"] = driver->schemes.front();
    }
    return {.driver = driver, .address = std::move(address)};
  }
  core::Names starts;
  for (const Driver* driver : Drivers()) {
    for (const std::string& known : driver->schemes) starts.push_back(known + "://");
  }
  const std::string last = starts.back();
  starts.pop_back();
  RefuseUri("It must start with " + core::Join(starts) + " or " + last + ".");
}

}  // namespace tablesync::source
