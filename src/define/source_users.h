// Which jobs read from a source.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::define {

// The jobs that read each foreign table of the server, also under a view or a local query. Those
// that send the server a query are listed under "".
std::multimap<std::string, std::string> UsersOf(const source::Server& server);

}  // namespace tablesync::define
