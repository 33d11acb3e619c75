#include "pg/partitions.h"

#include "pg/spi.h"

namespace tablesync::pg {

std::vector<Partition> PartitionsIfAnyForeign(const Table& table) {
  std::vector<Partition> leaves;
  if (table.kind != RELKIND_PARTITIONED_TABLE) return leaves;
  for (const Values& row : ExecutePrepared(R"(
      WITH leaf AS (
        SELECT c.oid, relkind = 'f' AS is_foreign
        FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)
        JOIN pg_catalog.pg_class c ON c.oid = relid WHERE isleaf)
      SELECT oid, is_foreign, pg_catalog.pg_get_partition_constraintdef(oid) FROM leaf
      WHERE EXISTS (SELECT FROM leaf WHERE is_foreign))",
                                           {std::to_string(table.oid)})
                               .rows) {
    leaves.push_back(
        {static_cast<Oid>(std::stoul(*row[0])), row[1] == "t", row[2].value_or("true")});
  }
  return leaves;
}

core::Names PartitionKey(const Table& table) {
  // The dependencies also list the columns within an expression.
  return ExecutePrepared(R"(
      SELECT attname FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)
      JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_class'::pg_catalog.regclass
        AND objid = relid AND refobjid = relid AND deptype = 'i'
      JOIN pg_catalog.pg_attribute ON attrelid = relid AND attnum = objsubid)",
                         {std::to_string(table.oid)})
      .Column();
}

}  // namespace tablesync::pg
