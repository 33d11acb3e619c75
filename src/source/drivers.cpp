#include "source/drivers.h"

#include "pg/foreign_scans.h"
#include "source/mysql/driver.h"
#include "source/postgres/driver.h"

namespace tablesync::source {

const std::vector<const Driver*>& Drivers() {
  static const std::vector<const Driver*> drivers{&PostgresDriver(), &MySqlDriver()};
  return drivers;
}

const Driver* DriverOfServer(Oid server) {
  const std::string handler = pg::HandlerOfServer(server);
  for (const Driver* driver : Drivers()) {
    if (handler == driver->wrapper + "_handler") return driver;
  }
  return nullptr;
}

}  // namespace tablesync::source
