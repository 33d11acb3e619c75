#include "pg/type.h"

#include "core/dialect.h"
#include "pg/compat.h"
#include "pg/memory.h"

namespace tablesync::pg {

Type Type::Parse(const std::string& sql) {
  Type type;
  Call(compat::ParseType, sql.c_str(), &type.oid, &type.typmod);
  return type;
}

std::string Type::Sql() const { return Call(format_type_with_typemod, oid, typmod); }

std::string Type::QualifiedSql() const {
  return Call(format_type_extended, oid, typmod,
              FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

Type Type::Base() const {
  Type base = *this;
  base.oid = Call(getBaseTypeAndTypmod, oid, &base.typmod);
  return base;
}

char Type::Category() const { return Call(TypeCategory, oid); }

bool Type::IsInteger() const {
  const Oid base = Base().oid;
  return base == INT2OID || base == INT4OID || base == INT8OID;
}

bool Type::IsNumber() const {
  const Oid base = Base().oid;
  return IsInteger() || base == NUMERICOID || base == FLOAT4OID || base == FLOAT8OID;
}

bool Type::IsDateOrTimestamp() const {
  const Oid base = Base().oid;
  return base == DATEOID || base == TIMESTAMPOID || base == TIMESTAMPTZOID;
}

bool Type::IsSortable() const {
  return OidIsValid(Call(lookup_type_cache, Base().oid, TYPECACHE_LT_OPR)->lt_opr);
}

bool Type::IsHashable() const {
  return OidIsValid(Call(lookup_type_cache, oid, TYPECACHE_HASH_PROC)->hash_proc);
}

std::string Type::EqualsSql() const {
  const Oid equals = Call(lookup_type_cache, Base().oid, TYPECACHE_EQ_OPR)->eq_opr;
  const char* schema = Guard([&] {
    return get_namespace_name(
        GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace, ObjectIdGetDatum(equals)));
  });
  const char* name = Call(get_opname, equals);
  if (name == nullptr) {
    throw core::Error(core::sqlstate::kUndefinedFunction,
                      "type " + Sql() + " has no equality operator, so it cannot be in a key",
                      "Choose other key columns, or key => 'none'.");
  }
  return "OPERATOR(" + core::Identifier(schema) + "." + name + ")";
}

Datum Type::FromText(const std::string& text) const {
  return Guard([&] {
    Oid function = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(oid, &function, &parameter);
    return OidInputFunctionCall(function, pstrdup(text.c_str()), parameter, typmod);
  });
}

std::string Type::ToText(Datum value) const {
  return Guard([&] {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(oid, &function, &is_varlena);
    return OidOutputFunctionCall(function, value);
  });
}

Ordering::Ordering(Type type, Oid collation)
    : function_(
          &Call(lookup_type_cache, type.Base().oid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo),
      collation_(collation) {}

std::string Clip(const std::string& text, std::size_t bytes) {
  return text.substr(
      0, pg_mbcliplen(text.c_str(), static_cast<int>(text.size()), static_cast<int>(bytes)));
}

std::string Abridge(const std::string& text, std::size_t bytes) {
  return Clip(text, bytes) + (text.size() > bytes ? "..." : "");
}

std::string JsonString(const std::string& text) {
  const ScratchMemory memory;
  return Guard([&] {
    StringInfo json = makeStringInfo();
    escape_json(json, text.c_str());
    return json->data;
  });
}

std::string ToJson(const core::Options& options) {
  core::Names members;
  for (const auto& [name, value] : options) {
    members.push_back(JsonString(name) + ": " + JsonString(value));
  }
  return "{" + core::Join(members) + "}";
}

core::Options FromJson(const std::string& json) {
  const ScratchMemory memory;
  const Datum object = Type{JSONBOID}.FromText(json);
  JsonbIterator* iterator = Guard([&] { return JsonbIteratorInit(&DatumGetJsonbP(object)->root); });
  core::Options options;
  std::string name;
  JsonbValue item;
  while (const JsonbIteratorToken token = Call(JsonbIteratorNext, &iterator, &item, true)) {
    if ((token != WJB_KEY && token != WJB_VALUE) || item.type != jbvString) continue;
    (token == WJB_KEY ? name : options[name]).assign(item.val.string.val, item.val.string.len);
  }
  return options;
}

std::string TimeText(TimestampTz time) {
  return Call(JsonEncodeDateTime, nullptr, TimestampTzGetDatum(time), TIMESTAMPTZOID, nullptr);
}

TimestampTz AddInterval(TimestampTz time, const std::string& interval) {
  const Datum span = Type{INTERVALOID}.FromText(interval);
  return Guard([&] {
    return DatumGetTimestampTz(
        DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(time), span));
  });
}

}  // namespace tablesync::pg
