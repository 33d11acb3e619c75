// Whether this database's catalog is one that the loaded library can work with.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

// The version of the loaded library.
const char* LibraryVersion();

// False if the extension is missing from this database, or has yet to be updated.
bool IsCurrent();

// Fails with the statement to run, if the library was installed but the extension not updated.
void RequireCurrent();

}  // namespace tablesync::catalog
