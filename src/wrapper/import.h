// IMPORT FOREIGN SCHEMA.
#pragma once

#include "pg/guard.h"

namespace tablesync::wrapper {

// A CREATE FOREIGN TABLE for each table, as sync_add_source would make it.
List* ImportSchema(ImportForeignSchemaStmt* statement, Oid server_oid);

}  // namespace tablesync::wrapper
