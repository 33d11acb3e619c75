# Queries, partial updates, constants and proofs, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub queries {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE employee (employee_id int PRIMARY KEY, name varchar(20)); INSERT INTO employee SELECT n, \'a\' FROM '
          . $source->series(14) );
    my %expected = ( '>' => '9|14', '>=' => '10|14', '<' => '4|1', '<=' => '5|1' );
    for my $comparator ( sort keys %expected ) {
        my %options = (
            mode => 'full',
            cursor => 'employee_id',
            start_value => 5,
            comparator => $comparator,
            replace => 'true'
        );
        $rig->query_job(
            'asked',
            "SELECT * FROM src.employee WHERE employee_id $comparator {INCREMENTVALUE}; -- new ones",
            %options
        );
        $rig->job( 'employee', %options );
        for my $job (qw(asked employee)) {
            $rig->run($job);
            $rig->is( $rig->last_run( $job, 'rows_read, watermark' ),
                $expected{$comparator}, "$job reads rows $comparator 5" );
        }
    }
    $rig->query_job(
        'fresh', 'SELECT * FROM src.employee WHERE employee_id > {INCREMENTVALUE}',
        mode => 'full',
        cursor => 'employee_id',
        start_value => 5
    );
    $rig->run('fresh');
    $source->sql(q{INSERT INTO employee VALUES (15, 'a')});
    $rig->is( $rig->run('fresh') . $rig->rows('fresh'),
        '+1 ~0 -915|a', 'the next run replaces them with the new rows' );
    $rig->is(
        $rig->run('fresh') . $rig->run('fresh'),
        '+0 ~0 -1+0 ~0 -0',
        'and an empty batch does not start over'
    );

    my $backslash = $source->is_mysql ? '\\\\' : '\\';
    $source->sql("UPDATE employee SET name = 'z''); --$backslash' WHERE employee_id = 1");
    $rig->query_job(
        'quoted', q{SELECT * FROM src.employee WHERE name > '{INCREMENTVALUE}'},
        mode => 'append',
        key => 'employee_id',
        cursor => 'name',
        start_value => 'a'
    );
    $rig->is(
        $rig->run('quoted')
          . $rig->run('quoted')
          . $rig->last_run( 'quoted', 'rows_read, watermark' ),
        q{+1 ~0 -0+0 ~0 -00|z'); --\\},
        'a watermark stays a value'
    );

    $source->sql(
        q{CREATE TABLE ties (id int PRIMARY KEY, m int); INSERT INTO ties SELECT n, 7 FROM }
          . $source->series(5) );
    $rig->query_job(
        'ties', 'SELECT * FROM src.ties WHERE m > {INCREMENTVALUE}',
        mode => 'upsert',
        key => 'id',
        cursor => 'm',
        start_value => 0,
        lookback => 0,
        max_rows => 2
    );
    $rig->is(
        join( q{}, map { $rig->run('ties') } 1 .. 3 ),
        '+2 ~0 -0+2 ~0 -0+1 ~0 -0',
        'a query resumes within a tie'
    );
    return;
}

sub partial_writes {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE p (id int PRIMARY KEY, a int, b int, m timestamp); INSERT INTO p VALUES (1, 0, 0, '2024-01-01'), (2, 0, 0, '2024-02-01'), (3, 0, 0, '2024-03-01')}
    );
    my %jobs = (
        only => [ [ update_columns => 'a' ], '+0 ~2 -1', '2|1|0 3|1|0' ],
        all_but =>
          [ [ update_columns => 'a', invert_update_columns => 'true' ], '+0 ~2 -1', '2|0|1 3|0|0' ],
        absent => [ [ mode => 'append', cursor => 'none' ], '+0 ~0 -0', '1|0|0 2|0|0 3|0|0' ],
        again => [
            [ mode => 'append', cursor => 'none', key => 'none' ],
            '+2 ~0 -0',
            '1|0|0 2|0|0 2|1|1 3|0|0 3|1|0'
        ],
        by_time => [ [ cursor => 'm' ], '+0 ~2 -1', '2|1|1 3|1|0' ],
        marked => [ [ on_delete => 'mark' ], '+0 ~2 -1', '1|0|0 2|1|1 3|1|0' ],
        tracked => [
            [
                mode => 'history',
                track_columns => 'b',
                on_delete => 'keep',
                period_columns => 'since, until'
            ],
            '+0 ~2 -0',
            '1|0|0 2|0|0 2|1|1 3|1|0'
        ],
    );
    for my $name ( sort keys %jobs ) {
        $rig->job( "p_$name", source => 'src.p', @{ $jobs{$name}[0] } );
        $rig->run("p_$name");
    }
    $source->sql(q{DELETE FROM p WHERE id = 1; UPDATE p SET a = 1, b = 3 - id, m = '2024-04-01'});
    for my $name ( sort keys %jobs ) {
        my ( undef, $counts, $rows ) = @{ $jobs{$name} };
        $rig->is(
            $rig->run("p_$name") . q{ } . $rig->rows( "p_$name", 'id, a, b' ),
            "$counts $rows",
            "$name writes what it should"
        );
        next if $name eq 'again';
        my $before = $rig->rows( "p_$name", 'ctid, xmin, xmax' );
        $rig->run( "p_$name", recheck => $_ ) for qw(false true);
        $rig->is( $rig->rows( "p_$name", 'ctid, xmin, xmax' ),
            $before, "$name then writes no tuple" );
    }
    $rig->is( $rig->rows( 'p_marked WHERE _sync_deleted_at IS NOT NULL', 'id' ),
        '1', 'a deleted row is marked' );
    $source->sql(q{INSERT INTO p VALUES (1, 0, 0, '2020-01-01')});
    $rig->is( $rig->run('p_marked') . $rig->rows( 'p_marked', 'count(_sync_deleted_at)' ),
        '+0 ~1 -00', 'and cleared when it returns' );
    $rig->is( $rig->run('p_by_time'), '+1 ~0 -0', 'a mirror finds a row that its cursor missed' );

    $rig->sql('CREATE TABLE seen (n bigint CHECK (n < 4))');
    $rig->job( 'p', after_sql => 'INSERT INTO seen SELECT count(*) FROM p' );
    $rig->run('p');
    $source->sql('INSERT INTO p (id) VALUES (4)');
    $rig->run_fails( 'p', ['23514'], 'a failing after_sql fails the run' );
    $rig->is( $rig->rows('seen') . $rig->rows( 'p', 'count(*)' ),
        '33', 'after_sql sees the rows, and shares their fate' );
    return;
}

sub constants {
    my ($rig) = @_;
    $rig->source->sql(
        "CREATE TABLE $_ (id int PRIMARY KEY, v text); INSERT INTO $_ VALUES (1, '$_'), (2, '$_')")
      for qw(eu us);
    my %modes = (
        mirror => [],
        full => [ mode => 'full' ],
        history => [ mode => 'history' ],
        keyless => [ key => 'none' ]
    );
    for my $mode ( sort keys %modes ) {
        for my $region (qw(eu us)) {
            $rig->job(
                "${region}_$mode",
                source => "src.$region",
                target => "all_$mode",
                constants => qq({"region": "${region}'s", "n": 1}),
                verify_count => 'true',
                @{ $modes{$mode} }
            );
            $rig->run("${region}_$mode");
        }
    }
    $rig->source->sql('DELETE FROM eu WHERE id = 1');
    for my $mode ( sort keys %modes ) {
        $rig->run("eu_$mode");
        $rig->is(
            $rig->rows(
                $mode eq 'history' ? 'sync_as_of(NULL::all_history, now())' : "all_$mode",
                'region, n, id'
            ),
            q{eu's|1|2 us's|1|1 us's|1|2},
            "$mode touches only the rows of its constants"
        );
    }
    return;
}

sub proofs {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE proof (id int PRIMARY KEY, a int, b int); INSERT INTO proof SELECT n, 0, 0 FROM '
          . $source->series(5) );
    $rig->job( 'proof', mode => 'upsert', cursor => 'id', lookback => 0, verify_count => 'true' );
    $rig->is(
        $rig->sql(q{SELECT count(*) FROM sync_diff('proof') WHERE difference = 'missing'})
          . $rig->sql(q{SELECT to_regclass('proof')}),
        '5',
        'without a target, all rows are missing'
    );
    $rig->run('proof');
    $rig->sql(
        'DELETE FROM proof WHERE id < 3; UPDATE proof SET b = NULL WHERE id = 3; INSERT INTO proof VALUES (0)'
    );
    $rig->is(
        $rig->rows(q{sync_diff('proof')}),
        '{"id": 0}|extra| {"id": 1}|missing| {"id": 2}|missing| {"id": 3}|different|{b}',
        'sync_diff lists each kind of difference'
    );
    $rig->run_fails(
        'proof',
        ['the source has 5 rows, and the target 4'],
        'verify_count gives both numbers'
    );
    $rig->is( $rig->run( 'proof', recheck => 'true' ), '+2 ~1 -0', 'recheck repairs' );

    $rig->sql(<<~'SQL');
        CREATE TABLE slow (id int PRIMARY KEY);
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER wait AFTER INSERT ON slow EXECUTE FUNCTION wait();
        SQL
    $rig->job( 'slow', source => 'src.proof', verify_count => 'true' );
    my $lock = $rig->hold('SELECT pg_advisory_lock(1)');
    my $run = $rig->in_background(q{SELECT status FROM sync_run('slow')});
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $source->sql('INSERT INTO proof VALUES (6, 0, 0)');
    $lock->('SELECT 1');
    $rig->is( $run->(), 'succeeded', 'a row added during the run does not fail verify_count' );
    return;
}

each_reader( sub { queries(@_); partial_writes(@_); constants(@_); proofs(@_) } );
done_testing();
