// The row for MySQL and MariaDB in the table of drivers.
#pragma once

#include "source/drivers.h"

namespace tablesync::source {

const Driver& MySqlDriver();

}  // namespace tablesync::source
