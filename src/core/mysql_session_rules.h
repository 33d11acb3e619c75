// What our session on a MySQL or MariaDB server keeps of its sql_mode, and which warnings it heeds.
#pragma once

#include <string>
#include <string_view>

#include "core/sql_tokens.h"

namespace tablesync::core {

// A filter must mean what it means at the source, so the source's modes stay. Only those go that
// would refuse a query, pad a value, or turn a stored zero date into NULL unnoticed.
std::string ReadingSqlMode(std::string_view sql_mode);

Quoting QuotingOf(std::string_view sql_mode);

// Whether a warning is known to leave the result as it is. Any other may mean that rows or
// values were cut or changed.
bool IsHarmlessWarning(int code);

}  // namespace tablesync::core
