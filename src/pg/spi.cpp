#include "pg/spi.h"

#include "pg/compat.h"

#include <unordered_map>

namespace tablesync::pg {
namespace {

EphemeralNamedRelation NameStore(const char* name, const RowStore& rows) {
  return Guard([&] {
    auto* relation =
        static_cast<EphemeralNamedRelation>(palloc0(sizeof(EphemeralNamedRelationData)));
    relation->md.name = pstrdup(name);
    relation->md.tupdesc = rows.description();
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    relation->md.enrtuples = static_cast<double>(rows.size());
    relation->reldata = rows.store();
    return relation;
  });
}

// Connects for one statement. SPI_finish frees what the statement allocated.
class SpiConnection : NonCopyable {
 public:
  explicit SpiConnection(const Stores& stores = {}) {
    Call(SPI_connect);
    for (const auto& [name, rows] : stores) {
      Call(SPI_register_relation, NameStore(name.c_str(), *rows));
    }
  }
  ~SpiConnection() {
    Release([] { SPI_finish(); });
  }

 private:
  UseMemory restore_{CurrentMemoryContext};
};

// Call inside a guard.
Query* AnalyzeSelect(const char* sql, QueryEnvironment* environment) {
  List* statements = pg_parse_query(sql);
  List* queries = list_length(statements) != 1
                      ? NIL
                      : pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, statements), sql,
                                                           nullptr, 0, environment);
  Query* query = list_length(queries) == 1 ? linitial_node(Query, queries) : nullptr;
  if (query == nullptr || query->commandType != CMD_SELECT || query->hasModifyingCTE) {
    throw core::Error(core::sqlstate::kSyntaxError, "query is not a single SELECT",
                      "Give one statement that only reads.");
  }
  return query;
}

// Call inside a guard.
bool CollectRelations(Node* node, void* context) {
  if (node == nullptr) return false;
  auto& shape = *static_cast<QueryShape*>(context);
  const Query* query = IsA(node, Query) ? castNode(Query, node) : nullptr;
  for (int i = 0; query != nullptr && i < list_length(query->rtable); ++i) {
    auto* entry = list_nth_node(RangeTblEntry, query->rtable, i);
    if (!OidIsValid(entry->relid)) continue;
    const Oid role = compat::ReadsAs(query, entry);
    List* tables = entry->inh ? find_all_inheritors(entry->relid, AccessShareLock, nullptr)
                              : lappend_oid(NIL, entry->relid);
    for (int j = 0; j < list_length(tables); ++j) {
      const Oid table = list_nth_oid(tables, j);
      shape.relations.insert(table);
      if (get_rel_relkind(table) != RELKIND_FOREIGN_TABLE) continue;
      shape.foreign_tables.insert({table, OidIsValid(role) ? role : GetUserId()});
    }
  }
  return compat::WalkChildren(node, CollectRelations, context);
}

struct Bound {
  explicit Bound(const Values& parameters) : types(parameters.size(), TEXTOID) {
    for (const Value& value : parameters) {
      values.push_back(value ? PointerGetDatum(Call(cstring_to_text, value->c_str())) : 0);
      nulls += value ? ' ' : 'n';
    }
  }
  [[nodiscard]] int count() const { return static_cast<int>(types.size()); }

  std::vector<Oid> types;
  std::vector<Datum> values;
  std::string nulls;
};

Result Collect(int status) {
  if (status < 0) {
    throw core::Error(core::sqlstate::kNotSupported,
                      std::string("statement cannot run here: ") + SPI_result_code_string(status),
                      "Transaction control and COPY to or from the client are not possible.");
  }
  Result result{static_cast<int64>(SPI_processed), {}};
  const SPITupleTable* table = SPI_tuptable;
  for (uint64 i = 0; table != nullptr && i < table->numvals; ++i) {
    Values& row = result.rows.emplace_back();
    for (int column = 1; column <= table->tupdesc->natts; ++column) {
      const char* text = Call(SPI_getvalue, table->vals[i], table->tupdesc, column);
      row.push_back(text == nullptr ? Value() : text);
    }
  }
  return result;
}

// Pulls rows straight from the executor, so that only one is in memory however wide they are.
class QueryStream : public RowStream {
 public:
  QueryStream(const std::string& sql, const Stores& stores, Snapshot snapshot, Joins joins) {
    const UseMemory use(memory_.get());
    QueryEnvironment* environment = Call(create_queryEnv);
    for (const auto& [name, rows] : stores) {
      Call(register_ENR, environment, NameStore(name.c_str(), *rows));
    }
    const char* text = Call(pstrdup, sql.c_str());
    Guard([&] {
      CommandCounterIncrement();
      PushCopiedSnapshot(snapshot != nullptr ? snapshot : GetTransactionSnapshot());
      UpdateActiveSnapshotCommandId();
    });
    PlannedStmt* plan = nullptr;
    const auto make_plan = [&] {
      return plan = Guard(
                 [&] { return pg_plan_query(AnalyzeSelect(text, environment), text, 0, nullptr); });
    };
    stores.empty() ? static_cast<void>(make_plan()) : PlanJoins(joins, make_plan);
    Guard([&] {
      query_ = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver,
                               nullptr, environment, 0);
      ExecutorStart(query_, 0);
      PopActiveSnapshot();
    });
  }
  ~QueryStream() override {
    Release([this] {
      PushActiveSnapshot(query_->snapshot);
      ExecutorFinish(query_);
      ExecutorEnd(query_);
      PopActiveSnapshot();
      FreeQueryDesc(query_);
    });
  }

  const Row* Next() override {
    const UseMemory use(query_->estate->es_query_cxt);
    return Guard([this]() -> const Row* {
      ResetPerTupleExprContext(query_->estate);
      PushActiveSnapshot(query_->snapshot);
      TupleTableSlot* slot =
          row_.values == nullptr ? RunToFirstRow() : ExecProcNode(query_->planstate);
      PopActiveSnapshot();
      if (TupIsNull(slot)) return nullptr;
      slot_getallattrs(slot);
      row_ = {slot->tts_values, slot->tts_isnull};
      return &row_;
    });
  }

 private:
  // Through the executor's hooks, in which Citus runs the parts that a plan depends on.
  TupleTableSlot* RunToFirstRow() {
    first_.receiveSlot = [](TupleTableSlot* slot, DestReceiver* receiver) {
      static_cast<FirstRow*>(receiver)->slot = slot;
      return true;
    };
    query_->dest = &first_;
    compat::RunExecutor(query_, 1);
    return first_.slot;
  }

  struct FirstRow : DestReceiver {
    TupleTableSlot* slot;
  };

  FirstRow first_{*None_Receiver, nullptr};
  Arena memory_;
  QueryDesc* query_ = nullptr;
  Row row_{};
};

}  // namespace

core::Names Result::Column() const {
  core::Names values;
  for (const Values& row : rows) values.push_back(row[0].value_or(""));
  return values;
}

Result Execute(const std::string& sql, const Values& parameters) {
  const SpiConnection connection;
  Bound bound(parameters);
  return Collect(Call(SPI_execute_with_args, sql.c_str(), bound.count(), bound.types.data(),
                      bound.values.data(), bound.nulls.c_str(), false, 0));
}

Result ExecuteJoin(const std::string& sql, const Stores& stores, Joins joins) {
  const SpiConnection connection(stores);
  SPIPlanPtr prepared = nullptr;
  Call(CommandCounterIncrement);
  PlanJoins(joins, [&] {
    return Guard([&] {
      prepared = SPI_prepare(sql.c_str(), 0, nullptr);
      CachedPlan* plan = SPI_plan_get_cached_plan(prepared);
      // A rule may have made several statements of it, or none.
      static const PlannedStmt kNoStatement{};
      const PlannedStmt* statement =
          plan->stmt_list == NIL ? &kNoStatement : llast_node(PlannedStmt, plan->stmt_list);
      ReleaseCachedPlan(plan, nullptr);  // `prepared` still has it
      return statement;
    });
  });
  return Collect(Call(SPI_execute_plan, prepared, nullptr, nullptr, false, 0));
}

Result ExecutePrepared(const std::string& sql, const Values& parameters) {
  static std::unordered_map<std::string, SPIPlanPtr> plans;
  const SpiConnection connection;
  Bound bound(parameters);
  SPIPlanPtr& kept = plans[sql];
  if (kept == nullptr) {
    SPIPlanPtr plan = Call(SPI_prepare, sql.c_str(), bound.count(), bound.types.data());
    Call(SPI_keepplan, plan);
    kept = plan;
  }
  return Collect(Call(SPI_execute_plan, kept, bound.values.data(), bound.nulls.c_str(), false, 0));
}

Stream Select(const std::string& sql, const Stores& stores, Snapshot snapshot, Joins joins) {
  return std::make_unique<QueryStream>(sql, stores, snapshot, joins);
}

void Drop(const std::string& kind, const std::string& name, const std::string& hint) {
  try {
    Execute("DROP " + kind + " IF EXISTS " + name);
  } catch (core::Error& error) {
    if (error.sqlstate == core::sqlstate::kDependentObjects) error.hint = hint;
    throw;
  }
}

QueryShape DescribeQuery(const std::string& sql) {
  const ScratchMemory memory;
  Query* query = Call(AnalyzeSelect, sql.c_str(), nullptr);
  TupleDesc columns = Call(ExecCleanTypeFromTL, query->targetList);
  QueryShape shape;
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    shape.names.emplace_back(NameStr(column->attname));
    shape.types.push_back({column->atttypid, column->atttypmod});
  }
  Guard([&] { CollectRelations(reinterpret_cast<Node*>(query), &shape); });
  return shape;
}

bool HasPlainInsert(const std::string& table_sql) {
  const ScratchMemory memory;
  const std::string sql = "INSERT INTO " + table_sql + " DEFAULT VALUES";
  return Guard([&] {
    RawStmt* parsed = linitial_node(RawStmt, pg_parse_query(sql.c_str()));
    List* queries = pg_analyze_and_rewrite_fixedparams(parsed, sql.c_str(), nullptr, 0, nullptr);
    if (list_length(queries) != 1) return false;
    const Plan* plan =
        pg_plan_query(linitial_node(Query, queries), sql.c_str(), 0, nullptr)->planTree;
    return IsA(plan, ModifyTable) && IsA(outerPlan(plan), Result);
  });
}

void AlterColumns(const std::string& alter_table, const core::Names& actions) {
  if (actions.empty()) return;
  try {
    Execute(alter_table + " " + core::Join(actions));
  } catch (core::Error& error) {
    const bool is_blocked =
        error.sqlstate == core::sqlstate::kDependentObjects ||
        (error.sqlstate == core::sqlstate::kNotSupported && !error.detail.empty());
    if (!is_blocked) throw;
    throw core::Error(core::sqlstate::kDependentObjects,
                      "cannot follow a change in the source's columns: " + error.detail,
                      "Drop that object, run the job, and create the object again.",
                      "The change is: " + alter_table + " " + core::Join(actions));
  }
}

void CheckSyntax(const std::string& sql) { Call(pg_parse_query, sql.c_str()); }

}  // namespace tablesync::pg
