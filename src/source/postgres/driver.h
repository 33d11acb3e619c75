// The row for PostgreSQL in the table of drivers.
#pragma once

#include "source/drivers.h"

namespace tablesync::source {

const Driver& PostgresDriver();

}  // namespace tablesync::source
