// The row for SQL Server in the table of drivers.
#pragma once

#include "source/drivers.h"

namespace tablesync::source {

const Driver& SqlServerDriver();

}  // namespace tablesync::source
