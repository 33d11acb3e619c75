// Whether a publication sends all changes of a table, with their keys.
#pragma once

#include "core/pgoutput.h"
#include "source/change_log.h"

namespace tablesync::source {

struct Published {
  core::PublishedTable table;
  std::string digest, parts;  // as in WatchedTable
};

// As the connection's snapshot has it. Throws LogUnusable, with the statement that is missing.
Published DescribePublished(RemoteConnection& connection, const std::string& publication,
                            const core::QualifiedName& table, const Columns& key);

}  // namespace tablesync::source
