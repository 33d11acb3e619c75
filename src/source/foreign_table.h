// Foreign tables of postgres_fdw and mysql_fdw, and how they relate to the remote tables.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::source {

// Nothing for any other relation.
std::optional<Server> ServerOf(const pg::Table& table);
core::QualifiedName RemoteNameOf(const pg::Table& table, const Server& server);

// MySQL allows longer names than we do.
std::string LocalName(const std::string& remote_name);
void RefuseClashingNames(const core::Names& remote_names);

void CreateForeignTable(const core::QualifiedName& name, const Server& server,
                        const core::QualifiedName& remote_name, const RemoteTable& remote);

// Brings the columns up to date, if the current role may alter the table.
void FollowRemoteTable(Oid table, const RemoteTable& remote);

// The remote table as the foreign table declares it: its columns, names and types.
RemoteTable AsDeclared(const pg::Table& table, const RemoteTable& remote);

// Runs an ALTER TABLE, and says what to do if a view is in its way.
void AlterColumns(const std::string& alter_table, const core::Names& actions);

}  // namespace tablesync::source
