#include "source/drivers.h"

#include "source/mysql/driver.h"
#include "source/postgres/driver.h"
#include "source/sqlserver/driver.h"

namespace tablesync::source {

const std::vector<const Driver*>& Drivers() {
  static const std::vector<const Driver*> drivers{&PostgresDriver(), &MySqlDriver(),
                                                  &SqlServerDriver()};
  return drivers;
}

const Driver* DriverOfScheme(const std::string& scheme) {
  for (const Driver* driver : Drivers()) {
    if (core::Contains(driver->schemes, core::Lower(core::Trim(scheme)))) return driver;
  }
  return nullptr;
}

const Driver* DriverOfWrapper(const std::string& wrapper, const core::Options& server_options) {
  if (wrapper == kOwnWrapper)
    return DriverOfScheme(core::Find(server_options, "driver").value_or(""));
  for (const Driver* driver : Drivers()) {
    if (!wrapper.empty() && (wrapper == driver->wrapper || wrapper == driver->other_wrapper))
      return driver;
  }
  return nullptr;
}

}  // namespace tablesync::source
