// Foreign tables on a server that has a driver, and how they relate to the remote tables.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::source {

// Nothing for any other relation.
std::optional<Server> ServerOf(const pg::Table& table);
core::QualifiedName RemoteNameOf(const pg::Table& table, const Server& server);

// MySQL allows longer names than we do.
std::string LocalName(const std::string& remote_name);
void RefuseClashingNames(const core::Names& remote_names);

// Nothing, after a warning, for a table that cannot have a foreign table.
std::optional<Shape> DescribeOrWarn(RemoteConnection& connection, const Server& server,
                                    const core::QualifiedName& table);

// A CREATE FOREIGN TABLE.
std::string ForeignTableSql(const core::QualifiedName& name, const Server& server,
                            const core::QualifiedName& remote_name, const Shape& remote);

// Brings the columns up to date, if the current role may alter the table. After an error the
// transaction can go on.
void FollowRemoteTable(Oid table, const Shape& remote);
// What AsDeclared would give after that.
Shape AsIfFollowed(Shape remote);

// The remote table as the foreign table declares it: its columns, names and types.
Shape AsDeclared(const pg::Table& table, const Shape& remote);

}  // namespace tablesync::source
