# sync_add_tables as a standing rule: wildcards, private columns, new tables and tenants.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader literal start_node);
use Test::More;

my $node = start_node( 'scheduling', q{shared_preload_libraries = 'pg_tablesync'} );

sub jobs {
    my ( $rig, $group, $columns ) = @_;
    return $rig->rows( "sync_jobs WHERE job_group = '$group'", $columns // 'target' );
}

sub selection {
    my ($rig) = @_;
    $rig->source->sql(<<~'SQL');
        CREATE TABLE "UserAccount" (id int PRIMARY KEY, "SSN" text, email text, note text);
        INSERT INTO "UserAccount" VALUES (1, 's', 'a', 'n');
        CREATE TABLE staff (id int PRIMARY KEY, ssn text, note text);
        CREATE TABLE audit_a (id int); CREATE TABLE "audit_*" (id int);
        CREATE VIEW seen AS SELECT id AS xmin FROM staff;
        SQL
    my $call = q{SELECT sync_add_tables('src', 'dw'};
    $rig->fails( "$call, $_->[0])", [ $_->[1], 'HINT' ], "$_->[0] is refused" )
      for [ q{except_columns => 'snn'}, 'snn, which except_columns names' ],
      [ q{transform => '{"staff.email": "1"}'}, 'staff.email, which transform names' ],
      [ q{transform => '{"email": "md5("}'}, 'invalid transform' ],
      [ q{tables => 'nope*'}, 'no table "nope*"' ], [ q{new_tables => 'yes'}, 'report, add' ],
      [ q{mode => 'upsert', tables => 'audit_a'}, 'needs a key' ];
    $rig->is(
        $rig->sql(
            qq{$call, except_tables => '"audit_*", later', except_columns => 'ssn, staff.note', transform => '{"email": "upper(email)"}')}
        ),
        3,
        'a quoted star is no wildcard'
    );
    $rig->has(
        $rig->messages,
        [ 'NOTICE', 'no table "later"' ],
        'an excepted table need not exist'
    );
    $rig->run('src');
    $rig->is(
        $rig->rows('dw."UserAccount"') . $rig->columns('dw.staff'),
        '1|A|nid integer',
        'private columns are never copied'
    );

    $rig->is( $rig->sql("$call, except_tables => 'AUDIT_*', naming => 'snake_case')"),
        0, 'a second call adds nothing' );
    $rig->is(
        jobs( $rig, 'src', 'target, except_columns' ),
        'dw.staff|ssn, note dw.user_account|SSN',
        'but applies its options, keeps the others, and drops excepted jobs'
    );
    $rig->is( $rig->run('src') . $rig->rows('dw.audit_a'),
        '+0 ~0 -0', 'tables are renamed in place, and targets stay' );
    $rig->source->sql(
        q{ALTER TABLE staff ADD email text; INSERT INTO staff VALUES (1, 's', 'n', 'b')});
    $rig->run('src');
    $rig->is( $rig->rows('dw.staff'), '1|B', 'a later column is private too' );
    $rig->sql(
        "$call, except_tables => 'audit_*', except_columns => 'ssn'); $call, tables => 'seen')");
    $rig->run('src');
    $rig->is( $rig->rows('dw.staff') . $rig->rows( 'dw.seen', 'xmin_' ),
        '1|B|n1', 'a column can be let in again, and a view with a column xmin by its name' );

    $rig->is(
        $rig->sql(q{SELECT sync_add_tables('src', 'kept', mode => 'upsert', job_group => 'kept')}),
        2, 'tables that cannot be synced are left out'
    );
    $rig->has(
        $rig->messages,
        [ 'WARNING', 'table "audit_a" is left out', 'sync_create_job' ],
        'with a warning'
    );
    $rig->source->sql('CREATE TABLE user_account (id int)');
    $rig->fails(
        "$call, except_tables => 'audit_*')",
        ['dw.user_account, which is taken'],
        'a clash of names is refused'
    );
    $rig->sql(q{SELECT sync_drop_group('src'), sync_drop_group('kept')});
    return;
}

sub job_options {
    my ($rig) = @_;
    my $call = q{SELECT sync_add_tables('src', 'opt', 'staff', job_group => 'opt'};
    my $options = sub {
        jobs( $rig, 'opt',
            'on_delete, on_schema_change, invalid_char, max_delete_percent, indexes, synced_at' );
    };
    $rig->sql( "$call, on_delete => 'mark', on_schema_change => 'fail', invalid_char => '?',"
          . q{ max_delete_percent => 5, indexes => 'all', synced_at => 'at')} );
    $rig->is( $options->(), 'mark|fail|?|5|all|at', 'each job option reaches a new job' );
    $rig->sql( "$call, on_delete => 'delete', on_schema_change => 'ignore', invalid_char => '_',"
          . q{ max_delete_percent => 6, indexes => 'key', synced_at => '')} );
    $rig->is( $options->(), 'delete|ignore|_|6|key|', 'and an existing one' );
    $rig->sql(q{SELECT sync_drop_group('opt')});
    return;
}

sub new_tables {
    my ($rig) = @_;
    my $source = $rig->source;
    my $create = sub {
        $source->sql(
            qq{CREATE TABLE "$_" (id int PRIMARY KEY, ssn text); INSERT INTO "$_" VALUES (1, 's')})
          for @_;
    };
    $create->(qw(n_a n_b n_c));
    $rig->sql(
        "SELECT sync_add_tables('src', '$_', 'n_*', job_group => '$_', new_tables => '$_', except_columns => 'ssn'), sync_run('$_')"
    ) for qw(report add);
    $rig->sql(q{SELECT sync_drop_job('add.n_b')});
    $create->(qw(n_d other));
    $source->sql('DROP TABLE n_c');
    $rig->is(
        $rig->rows( q{sync_run('add', dry_run => true)}, 'job, rows_inserted' )
          . jobs( $rig, 'add' ),
        'add.n_a|0 add.n_d|1add.n_a add.n_c',
        'a dry run counts a new table, and adds nothing'
    );
    $rig->run($_) for qw(report add report add);
    $rig->is(
        jobs( $rig, 'add' ) . $rig->rows('add.n_d') . $rig->rows('add.n_c'),
        'add.n_a add.n_d11',
        'add follows the source, with the options; a dropped job stays so'
    );
    $rig->is(
        $rig->rows( 'sync_schema_changes', 'job_group, job, change, name, pending' ),
        'add|add.n_c|table gone|n_c|f add|add.n_d|new table|n_d|f report|report.n_c|table gone|n_c|t report||new table|n_d|t',
        'report only lists'
    );
    $rig->sql(q{SELECT sync_add_tables('src', 'report', 'n_*', 'n_c', job_group => 'report')});
    $rig->is( $rig->rows('sync_schema_changes WHERE pending'), q{}, 'until the next call' );

    $create->('n_e');
    $source->sql('DROP TABLE n_d');
    $rig->is(
        $rig->rows( q{sync_wait(sync_start('add'))}, 'job, status' ),
        'add.n_a|succeeded add.n_d|skipped add.n_e|succeeded',
        'a background run follows too'
    );
    $create->('n_f');
    $rig->sql(q{SELECT sync_alter_group('add', schedule => '100 ms')});
    ok( $rig->await('SELECT count(*) = 1 FROM add.n_f'), 'and a scheduled one' );
    $rig->sql(q{SELECT sync_drop_group('add'), sync_drop_group('report')});
    return;
}

sub tenants {
    my ($rig) = @_;
    my $source = $rig->source;
    my $schema = sub { $rig->database . "_$_[0]" };
    for my $tenant ( 1 .. 10 ) {
        my $name = $schema->($tenant);
        $source->sql(
            "CREATE SCHEMA $name; CREATE TABLE $name.t (id int PRIMARY KEY, v int); INSERT INTO $name.t VALUES (1, $tenant);"
              . (
                $source->is_mysql
                ? "GRANT SELECT ON $name.* TO reader_" . $rig->database . q{@'127.0.0.1'}
                : q{}
              )
        );
        $rig->sql( "SELECT sync_add_source('s$tenant', "
              . literal( $source->uri )
              . ", '$name');"
              . qq{SELECT sync_add_tables('s$tenant', 'shared', job_group => 'all', constants => '{"tenant": $tenant}')}
        );
    }
    $rig->has(
        $rig->messages,
        [ 'have tables too', $schema->(1) ],
        'sync_add_source names the other schemas'
    );
    my $job_sql = sub {
        "SELECT sync_create_job('q$_[0]', server => 's$_[0]', query => 'SELECT v FROM $_[1]', target => 'q$_[0]', job_group => 'all')";
    };
    if ( $source->is_sqlserver ) {
        $source->sql('CREATE TABLE t (v int)');
        $rig->fails( $job_sql->( 1, 't' ), [ '42P09', $schema->(1) ], 'a name that the default schema has too is refused' );
    }
    $rig->sql( $job_sql->( $_, $source->is_sqlserver ? $schema->($_) . '.t' : 't' ) ) for 1, 2;
    $rig->run('all');
    $rig->is( $rig->rows( 'shared.t WHERE v = tenant', 'count(*)' ) . $rig->rows('q1, q2'),
        '101|2', 'ten tenants share a table, and each finds its own names' );
    $rig->never_give_way;
    my $report = $rig->hold('BEGIN; LOCK shared.t');
    my $run = $rig->run_in_background('all');
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $rig->is( scalar( () = $source->readers ), 1, 'over one connection' );
    $report->('COMMIT');
    $run->();
    return;
}

sub odd_tables {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(<<~'SQL');
        CREATE SCHEMA odd; CREATE TABLE odd."orders " (id int PRIMARY KEY); CREATE TABLE odd.closed (id int);
        CREATE TABLE odd.part (id int PRIMARY KEY, secret text); INSERT INTO odd.part VALUES (1, 's');
        CREATE ROLE limited LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA odd TO limited;
        GRANT SELECT ON odd."orders " TO limited; GRANT SELECT (id) ON odd.part TO limited;
        SQL
    $rig->sql( 'SELECT sync_add_source(\'odd\', '
          . literal( $source->uri =~ s/reader/limited/rx )
          . q{, 'odd'); SELECT sync_add_tables('odd', 'o')} );
    $rig->has(
        $rig->messages,
        [ 'table "closed" is left out', 'may not read secret' ],
        'missing grants are named'
    );
    $rig->is( $rig->run('odd') . $rig->rows('o.part'),
        '+1 ~0 -01', 'and a job gets the columns that it may read' );
    $rig->sql(q{SELECT sync_run('odd.orders '); SELECT sync_drop_job('odd.orders')});
    $rig->is( jobs( $rig, 'odd' ),
        'o.part', 'a job with a blank in its name can be run and dropped' );
    return;
}

each_reader(
    sub {
        my ($rig) = @_;
        return if $rig->reader eq 'fdw';
        $_->($rig) for \&selection, \&job_options, \&new_tables, \&tenants;
        odd_tables($rig) if $rig->source->is_postgres;
    },
    warehouse => $node
);
done_testing();
