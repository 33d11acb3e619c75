#include "pg/composite.h"

namespace tablesync::pg {

// The column for multiranges is missing before PostgreSQL 14, so it is looked up by name.
const char* const kTypePartsSql = R"(
  WITH RECURSIVE part (place, path, type, typmod, is_field) AS (
    SELECT '{}'::int4[], '' COLLATE "C", $1::oid, -1, false
    UNION ALL
    SELECT place || number, path || name, inner_type, inner_typmod, name <> ''
    FROM part JOIN pg_type t ON t.oid = type, LATERAL (
      SELECT attnum::int4, '.' || attname::text, atttypid, atttypmod FROM pg_attribute
      WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
      UNION ALL SELECT 0, '', typbasetype, typtypmod WHERE typtype = 'd'
      UNION ALL SELECT 0, '', typelem, -1 WHERE typinput = 'array_in'::regproc
      UNION ALL SELECT 0, '', rngsubtype, -1 FROM pg_range r
      WHERE t.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')
    ) within (number, name, inner_type, inner_typmod))
  SELECT path, typname, typmod, is_field FROM part JOIN pg_type t ON t.oid = type ORDER BY place)";

TypeParts PartsOf(Oid type) { return ExecutePrepared(kTypePartsSql, {std::to_string(type)}).rows; }

core::Names FieldsOf(const TypeParts& parts) {
  core::Names fields;
  for (const Values& part : parts) {
    if (part[3] == "t") fields.push_back(core::Lower(*part[0]));
  }
  return fields;
}

bool HasFields(Type type, const core::Names& fields) {
  if (fields.empty()) return true;
  const core::Names own = FieldsOf(PartsOf(type.oid));
  return own.empty() || own == fields;
}

}  // namespace tablesync::pg
