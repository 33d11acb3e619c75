# A member of pg_monitor sees how every job is doing, but no data, and so does Prometheus.

use strict;
use warnings FATAL => 'all';

use HTTP::Tiny;
use IPC::Run qw(run start);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Rig qw(eventually);
use Test::More;

my $rig = Rig->new;
my $files = PostgreSQL::Test::Utils::tempdir();
append_to_file( "$files/prices.csv", "1,10,secret\n2,N/A,secret\n" );
$rig->source->sql(
    'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (4711, 1)');
$rig->sql( <<~"SQL" );
    CREATE ROLE prometheus LOGIN PASSWORD 'secret' IN ROLE pg_monitor; CREATE ROLE stranger;
    CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE prices (id int, price int, note text) SERVER files OPTIONS (filename '$files/prices.csv', format 'csv');
    SELECT sync_create_job('csv', 'prices', 'prices_copy');
    SELECT sync_wait(sync_start('csv'));
    SELECT sync_create_group('g', max_age => '1 hour');
    SQL
$rig->job(
    'by_cursor',
    source => 'src.t',
    mode => 'append',
    cursor => 'id',
    lookback => 0,
    job_group => 'g'
);
$rig->job(
    'rejecting',
    source => 'src.t',
    transform => '{"v": "1 / v"}',
    on_bad_row => 'set_aside'
);
$rig->run($_) for qw(by_cursor by_cursor rejecting);

sub as_role {
    my ( $role, $sql ) = @_;
    return join q{ }, sort split /\n/x, $rig->sql("SET ROLE $role; $sql");
}

$rig->has(
    $rig->sql(q{SELECT last_error FROM sync_status WHERE job = 'csv'}),
    ['line 2, column price: "N/A"'],
    'last_error says where in a file the value is'
);
$rig->alter( 'csv', transform => '{"price": "price / 10"}' );
$rig->sql(q{SELECT sync_wait(sync_start('csv'))});
like(
    $rig->last_run( 'csv', 'error' ),
    qr{\A(?!.*N/A).*line\s2,\scolumn\sprice}sx,
    'without a value that is private'
);

my ($alert) = slurp_file('docs/monitoring.md') =~ /^```sql\n(.*?)^```/msx;
like(
    as_role( 'prometheus', $alert ),
    qr/\Acsv[|]failing\S*\srejecting[|]ok\S*/x,
    q{the manual's alert query shows pg_monitor the jobs that need attention}
);
is(
    as_role(
        'prometheus',
        'SELECT job, target, job_group, age < $$1 hour$$, consecutive_failures, last_error FROM sync_status'
    ),
    'by_cursor|public.by_cursor|g|t|0| csv|public.prices_copy|||2| rejecting|public.rejecting||t|0|',
    'it sees every job, and no error text'
);
is(
    as_role(
        'prometheus',
        q{SELECT count(*), count(sqlstate), count(*) FILTER (WHERE r::text ~ '"?4711[,"]|= 4711|> 4711|N/A') FROM sync_runs r}
    ),
    '5|2|0',
    'and every run, without a watermark'
);
is(
    as_role(
        'prometheus',
        'SELECT source, kind, address, remote_schema, capture, problem FROM sync_sources'
    ),
    'src|postgresql|127.0.0.1:' . $rig->source->port . q{/} . $rig->database . '|public|none|',
    'and every source, without its login'
);
is( as_role( 'prometheus', "SELECT count(*) FROM $_" ), 0, "but nothing in $_" )
  for qw(sync_rejects sync_jobs);
is( as_role( 'stranger', "SELECT count(*) FROM $_" ), 0, "another role sees nothing in $_" )
  for qw(sync_status sync_runs sync_sources sync_rejects);

my $report = $rig->hold('BEGIN; LOCK by_cursor');
my $run = $rig->run_in_background('by_cursor');
ok(
    eventually(
        sub {
            as_role( 'prometheus', 'SELECT job FROM sync_progress WHERE waiting_for > 0' ) eq
              'by_cursor';
        },
        'progress'
    ),
    'pg_monitor sees a running job'
);
$rig->await(q{SELECT phase = 'waiting' FROM sync_progress});
my $released = $rig->sql('SELECT now()');
$report->('COMMIT');
$run->();
is(
    $rig->sql(
        "SELECT last_success < '$released', age < clock_timestamp() - '$released' FROM sync_status WHERE job = 'by_cursor'"
    ),
    't|t',
    'age counts from the snapshot, and not from the wait before it'
);

sub health {
    return $rig->sql(q{SELECT health, needs_attention FROM sync_status WHERE job = 'by_cursor'});
}

$rig->sql(q{SELECT sync_set_table('by_cursor', max_age => '1 ms')});
is( health(), 'late|t', q{a job is late beyond its table's max_age, which wins over its group's} );
$rig->alter( 'by_cursor', enabled => 'false' );
is( health(), 'late|t', 'even if it is paused' );
$rig->alter( 'by_cursor', max_age => '1 day' );
is( health(), 'paused|f', q{and its own wins over both} );
$rig->fails(
    q{SELECT sync_alter_group('g', max_age => '0')},
    [ '22023', 'longer than zero' ],
    'max_age must be positive'
);

$rig->sql(q{ALTER USER MAPPING FOR CURRENT_USER SERVER src OPTIONS (SET password 'wrong')});
$rig->attempt(q{SELECT sync_run('by_cursor')});
is(
    as_role( 'prometheus', 'SELECT problem FROM sync_sources' ),
    'the last run could not log in',
    'sync_sources shows a source that cannot be used'
);

SKIP: {
    my $programs = $ENV{TABLESYNC_UNPACKED} // q{};
    skip 'prometheus-sql-exporter and promtool are not available', 3
      if !-x "$programs/usr/bin/promtool";
    my $uri = 'postgres://prometheus:secret@127.0.0.1:' . $rig->node->port . q{/} . $rig->database;
    append_to_file( "$files/exporter.yml",
        slurp_file('contrib/prometheus/sql-exporter.yml') =~ s{postgres://[^?]*}{$uri}rx );
    my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
    my $exporter = start(
        [
            "$programs/usr/bin/prometheus-sql-exporter", '-config.file',
            "$files/exporter.yml", '-web.listen-address',
            $address
        ],
        \undef,
        '>&',
        "$files/exporter.log"
    );
    my $metrics;
    eval {
        eventually(
            sub {
                ( $metrics = HTTP::Tiny->new( http_proxy => undef, proxy => undef )
                      ->get("http://$address/metrics")->{content} ) =~ /^sql_tablesync_source/mx;
            },
            'metrics'
        );
    } or diag $@;
    $exporter->kill_kill;
    like(
        $metrics,
        qr/^sql_tablesync_health[{].*health="failing".*job_name="csv".*[}]\s1$/mx,
        'the exporter shows the failing job'
    ) or diag slurp_file("$files/exporter.log");
    my $verdict;
    ok(
        run(
            [ "$programs/usr/bin/promtool", qw(check rules contrib/prometheus/alerts.yml) ],
            '>&', \$verdict
        ),
        'promtool accepts the rules'
    );

    # The exporter's own samples, held for a quarter of an hour.
    my $series = join q{},
      map { /^(sql_\S+[{].*[}])\s(\S+)$/x ? "      - {series: '$1', values: '$2+0x15'}\n" : () }
      split /\n/x, $metrics;
    append_to_file( "$files/alerts.yml", slurp_file('contrib/prometheus/alerts.yml') );
    append_to_file( "$files/test.yml", <<~"YAML" );
        rule_files: [alerts.yml]
        tests:
          - interval: 1m
            input_series:
        $series
            promql_expr_test:
              - expr: count by (alertname, job_name) (ALERTS{alertstate="firing"})
                eval_time: 12m
                exp_samples:
                  - {labels: '{alertname="TablesyncJobFailing", job_name="csv"}', value: 1}
                  - {labels: '{alertname="TablesyncRowsRejected", job_name="rejecting"}', value: 1}
                  - {labels: '{alertname="TablesyncSourceProblem"}', value: 1}
        YAML
    ok(
        run( [ "$programs/usr/bin/promtool", qw(test rules), "$files/test.yml" ], '>&', \$verdict ),
        'and on those metrics the right alerts fire'
    ) or diag $verdict;
}

done_testing();
