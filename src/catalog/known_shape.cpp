#include "catalog/known_shape.h"

namespace tablesync::catalog {
namespace {

using core::FormatList;

std::string JsonArray(const std::vector<core::Options>& objects) {
  core::Names items;
  for (const core::Options& object : objects) items.push_back(pg::ToJson(object));
  return "[" + core::Join(items) + "]";
}

std::string RenamedList(const std::string& list, const core::Options& renames) {
  return FormatList(core::Renamed(core::ParseList(list, "columns"), renames));
}

void ReadFacts(core::Options facts, KnownShape& shape) {
  const auto list = [&](const char* name) { return core::ParseList(facts[name], name); };
  shape.seen.identity = facts["identity"];
  shape.seen.storage = facts["storage"];
  shape.gone = list("gone");
  shape.renamed = pg::FromJson(facts["renamed"]);
  shape.had_key = core::Flag(facts, "had_key", false);
  shape.stored.has_run = core::Flag(facts, "has_run", false);
  shape.stored.synced_at = facts["synced_at"];
  shape.stored.key = list("key");
  shape.stored.former_key = list("former_key");
  shape.stored.retired = list("retired");
  shape.stored.indexes = list("indexes");
}

}  // namespace

const StoredColumn* StoredShape::Named(const std::string& name) const {
  const auto found = std::find_if(columns.begin(), columns.end(),
                                  [&](const auto& column) { return column.name == name; });
  return found == columns.end() ? nullptr : &*found;
}

const StoredColumn* StoredShape::From(const std::string& source) const {
  const auto found = std::find_if(columns.begin(), columns.end(),
                                  [&](const auto& column) { return column.source == source; });
  return found == columns.end() ? nullptr : &*found;
}

void StoredShape::Rename(const core::Options& renames) {
  for (StoredColumn& column : columns)
    column.name = core::Find(renames, column.name).value_or(column.name);
  synced_at = core::Find(renames, synced_at).value_or(synced_at);
  for (core::Names* names : {&key, &former_key, &retired}) *names = core::Renamed(*names, renames);
  for (std::string& index : indexes) index = RenamedList(index, renames);
}

KnownShape LoadKnownShape(const std::string& job, Definition* definition) {
  KnownShape shape;
  for (const pg::Values& row : Query(R"(
      SELECT part, item FROM tablesync.known_shape JOIN tablesync.definition ON name = job, LATERAL (
        VALUES ('facts', facts), ('given', given), ('effective', effective)
        UNION ALL SELECT 'seen', jsonb_array_elements(seen_columns)
        UNION ALL SELECT 'stored', jsonb_array_elements(stored_columns)) parts (part, item)
      WHERE job = $1)",
                                     {job})
                                   .rows) {
    core::Options item = pg::FromJson(*row[1]);
    if (row[0] == "seen") {
      shape.seen.columns.push_back({.name = item["name"],
                                    .number = std::stoi(item["number"]),
                                    .type = item["type"],
                                    .revision = item["revision"]});
    } else if (row[0] == "stored") {
      shape.stored.columns.push_back({.source = item["source"],
                                      .name = item["name"],
                                      .type = item["type"],
                                      .transform = item["transform"]});
    } else if (row[0] == "facts") {
      ReadFacts(item, shape);
    } else if (definition != nullptr) {
      (row[0] == "given" ? definition->given : definition->effective) = item;
    }
  }
  return shape;
}

void SaveKnownShape(const std::string& job, const KnownShape& shape) {
  std::vector<core::Options> seen;
  for (const core::SeenColumn& column : shape.seen.columns) {
    seen.push_back({{"name", column.name},
                    {"number", std::to_string(column.number)},
                    {"type", column.type},
                    {"revision", column.revision}});
  }
  std::vector<core::Options> stored;
  for (const StoredColumn& column : shape.stored.columns) {
    stored.push_back({{"source", column.source},
                      {"name", column.name},
                      {"type", column.type},
                      {"transform", column.transform}});
  }
  const core::Options facts{{"identity", shape.seen.identity},
                            {"storage", shape.seen.storage},
                            {"gone", FormatList(shape.gone)},
                            {"renamed", pg::ToJson(shape.renamed)},
                            {"had_key", shape.had_key ? "true" : "false"},
                            {"has_run", shape.stored.has_run ? "true" : "false"},
                            {"synced_at", shape.stored.synced_at},
                            {"key", FormatList(shape.stored.key)},
                            {"former_key", FormatList(shape.stored.former_key)},
                            {"retired", FormatList(shape.stored.retired)},
                            {"indexes", FormatList(shape.stored.indexes)}};
  Query(R"(
      INSERT INTO tablesync.known_shape VALUES ($1, $2::jsonb, $3::jsonb, $4::jsonb)
      ON CONFLICT (job) DO UPDATE SET facts = excluded.facts, seen_columns = excluded.seen_columns,
                                      stored_columns = excluded.stored_columns)",
        {job, pg::ToJson(facts), JsonArray(seen), JsonArray(stored)});
}

void KnownTarget::Rename(const core::Options& renames) {
  raw_columns = core::Renamed(raw_columns, renames);
  if (key) key = core::Renamed(*key, renames);
  for (const auto& [columns, name] : std::exchange(plain, {}))
    plain[RenamedList(columns, renames)] = name;
}

KnownTarget LoadKnownTarget(const std::string& target) {
  const pg::Result found = Query(
      "SELECT key, plain, raw_columns FROM tablesync.known_target WHERE target = $1", {target});
  if (found.rows.empty()) return {};
  const pg::Values& row = found.rows[0];
  return {.raw_columns = core::ParseList(*row[2], "columns"),
          .key = row[0] ? std::optional(core::ParseList(*row[0], "key")) : std::nullopt,
          .plain = pg::FromJson(*row[1])};
}

void SaveKnownTarget(const std::string& target, const KnownTarget& known) {
  Query(R"(
      INSERT INTO tablesync.known_target VALUES ($1, $2, $3::jsonb, $4)
      ON CONFLICT (target) DO UPDATE
      SET key = excluded.key, plain = excluded.plain, raw_columns = excluded.raw_columns)",
        {target, known.key ? FormatList(*known.key) : pg::Value(), pg::ToJson(known.plain),
         FormatList(known.raw_columns)});
}

}  // namespace tablesync::catalog
