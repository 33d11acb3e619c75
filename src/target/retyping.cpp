#include "target/retyping.h"

#include "catalog/access.h"
#include "pg/citus.h"
#include "pg/session.h"
#include "target/conversion.h"

namespace tablesync::target {
namespace {

using Cast = std::function<std::string(const std::string& value, pg::Type type)>;

bool KeepsValues(const pg::Table& table, const pg::Attribute& column, pg::Type type,
                 const Cast& cast) {
  const std::string stored = core::Identifier(column.name);
  bool keeps = false;
  try {
    pg::Subtransaction([&] {
      keeps =
          pg::Execute("SELECT FROM " + table.name.Sql() + " WHERE pg_catalog.record_image_ne(ROW(" +
                      stored + "), ROW(" + cast(cast(stored, type), column.type) + ")) LIMIT 1")
              .processed == 0;
    });
  } catch (const core::Error& error) {
    constexpr std::string_view kNoSuchCast = "42846";
    if (!error.sqlstate.starts_with("22") && error.sqlstate != kNoSuchCast) throw;
  }
  return keeps;
}

// The workers of Citus have a time zone of their own, so a cast must name the job's.
Cast CastOnShards(pg::Type stored, pg::Type wanted, const Cast& plain) {
  const std::set types{stored.oid, wanted.oid};
  if (!types.contains(TIMESTAMPTZOID) || !(types.contains(TIMESTAMPOID) || types.contains(DATEOID)))
    return plain;
  std::string zone = pg::Call(GetConfigOption, "timezone", false, false);
  // The colon keeps a name such as CET from being read as an abbreviation, without summer time.
  if (zone.find_first_of("0123456789") == std::string::npos) zone.insert(0, ":");
  return [zone](const std::string& from, pg::Type to) {
    return "((" + from + (to.oid == TIMESTAMPTZOID ? ")::timestamp" : ")") + " AT TIME ZONE " +
           core::Literal(zone) + ")::" + to.Sql();
  };
}

}  // namespace

pg::Value ObstacleToRetyping(const pg::Table& table, const pg::Attribute& column) {
  return catalog::Query(R"(
      WITH part (id, number) AS (
        SELECT attrelid, attnum FROM pg_attribute
        WHERE attrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)) || $1::oid)
          AND attname = (SELECT attname FROM pg_attribute WHERE attrelid = $1::oid AND attnum = $2::int2))
      SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite r
                       WHERE classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'),
                      pg_describe_object(classid, objid, objsubid))
      FROM part JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = id AND refobjsubid = number
      WHERE classid = ANY ('{pg_rewrite, pg_trigger, pg_policy, pg_proc, pg_publication_rel}'::regclass[])
        OR classid = 'pg_attrdef'::regclass AND deptype = 'n'
      UNION ALL
      SELECT 'the partition key' FROM part JOIN pg_partitioned_table ON partrelid = id AND number = ANY (partattrs)
      ORDER BY 1 LIMIT 1)",
                        {std::to_string(table.oid), std::to_string(column.number)})
      .Single();
}

pg::Value LosslessCast(const pg::Table& table, const pg::Attribute& column, pg::Type type,
                       const std::string& value) {
  std::vector<Cast> casts{
      [](const std::string& from, pg::Type to) { return "(" + from + ")::" + to.Sql(); }};
  if (pg::DistributionOf(table.oid)) casts[0] = CastOnShards(column.type, type, casts[0]);
  // A time that the job's zone skips or repeats shows that the values were not meant in that zone.
  if (std::set{column.type.oid, type.oid} == std::set<Oid>{TIMESTAMPOID, TIMESTAMPTZOID}) {
    casts.emplace_back([](const std::string& from, pg::Type to) {
      return "(" + from + " AT TIME ZONE 'UTC')::" + to.Sql();
    });
  }
  for (const Cast& cast : casts) {
    if (KeepsValues(table, column, type, cast)) return cast(value, type);
  }
  return std::nullopt;
}

bool IsConvertible(pg::Type from, pg::Type to) {
  try {
    CheckConvertible("", from, to);
    return true;
  } catch (const core::Error& error) {
    if (error.sqlstate != core::sqlstate::kTypeMismatch) throw;
    return false;
  }
}

}  // namespace tablesync::target
