# Deletes that are likely to be accidents need a word.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub is_guarded {
    my ( $rig, $job, $words, $allowed, $name ) = @_;
    my $before = $rig->rows( "$job w", 'md5(string_agg(w::text, \'\' ORDER BY id))' );
    $rig->run_fails( $job, [ '23000', $words, "sync_run('$job', allow_deletes => true)" ], $name );
    $rig->is( $rig->rows( "$job w", 'md5(string_agg(w::text, \'\' ORDER BY id))' ),
        $before, "$name, and nothing changes" );
    return $rig->is( $rig->run( $job, allow_deletes => 'true' ),
        $allowed, "$name, until it is allowed" );
}

sub first_runs {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE mine (id int PRIMARY KEY); INSERT INTO mine VALUES (1)');
    $rig->sql("CREATE TABLE $_ AS VALUES (1), (2), (3); ALTER TABLE $_ RENAME column1 TO id")
      for qw(mine keyless declared started);
    $rig->job('mine');
    is_guarded( $rig, 'mine', 'delete 2 row(s)', '+0 ~0 -2', 'a first run keeps hand-made rows' );
    $rig->job( 'keyless', source => 'src.mine', key => 'none' );
    is_guarded( $rig, 'keyless', 'delete 2 row(s)', '+0 ~0 -2', 'also without a key' );

    $rig->job( $_, source => 'src.mine' ) for qw(declared started);
    $rig->sql(q{SELECT sync_set_table('declared', delete_mode => 'nonupdated')});
    $rig->is( $rig->run('declared'), '+0 ~0 -2', q{a table's delete_mode is word enough} );
    $rig->is(
        join( q{ },
            map { $rig->rows( "sync_wait(sync_start('started', $_))", 'status, rows_deleted' ) }
              qw(false true) ),
        'failed|0 succeeded|2',
        'sync_start takes allow_deletes too'
    );
    return;
}

sub kept_rows {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql('CREATE TABLE kept (id int PRIMARY KEY); INSERT INTO kept VALUES (1), (2)');
    my %keepers = (
        upserted => [ mode => 'upsert' ],
        appended => [ mode => 'append' ],
        marked => [ on_delete => 'mark' ],
        reloaded => [ mode => 'upsert' ],
        unmarked => [ on_delete => 'mark' ],
    );
    $rig->job( $_, source => 'src.kept', @{ $keepers{$_} } ) for sort keys %keepers;
    $rig->run($_) for sort keys %keepers;
    $source->sql('DELETE FROM kept WHERE id = 1');
    $rig->run($_) for sort keys %keepers;

    for my $job (qw(upserted appended marked)) {
        $rig->job( $job, source => 'src.kept', replace => 'true' );
        is_guarded( $rig, $job, 'was keeping', '+0 ~0 -1', "a mirror keeps what was $job" );
    }
    $rig->alter( 'reloaded', mode => 'full' );
    is_guarded( $rig, 'reloaded', 'was keeping', '+1 ~0 -2', 'so does a reload' );

    $source->sql('INSERT INTO kept VALUES (1)');
    $rig->alter( 'unmarked', reset => 'on_delete' );
    $rig->is(
        $rig->run('unmarked') . $rig->rows('unmarked'),
        '+0 ~1 -01| 2|',
        'a row that returns after marking was turned off loses its mark'
    );
    $source->sql('DELETE FROM kept WHERE id = 2');
    $rig->is( $rig->run('upserted'), '+1 ~0 -1', 'later deletes need no word' );
    return;
}

sub emptied_sources {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( 'CREATE TABLE big (id int PRIMARY KEY); INSERT INTO big SELECT n FROM '
          . $source->series(1000) );
    my %guarded = (
        mirrored => [],
        marking => [ on_delete => 'mark' ],
        versioned => [ mode => 'history' ],
        cleared => [ mode => 'full' ],
        truncated => [ mode => 'full', cleanup => 'truncate' ],
        limited => [ max_delete_percent => 50 ],
    );
    my %free = (
        small => [ [ filter => 'id < 1000' ], '+0 ~0 -999' ],
        batch => [ [ mode => 'full', cursor => 'id' ], '+0 ~0 -1000' ],
        often_empty => [ [ max_delete_percent => 100 ], '+0 ~0 -1000' ],
    );
    $rig->job( $_, source => 'src.big', @{ $guarded{$_} } ) for sort keys %guarded;
    $rig->job( $_, source => 'src.big', @{ $free{$_}[0] } ) for sort keys %free;
    $rig->run($_) for keys %guarded, keys %free;
    $source->sql('TRUNCATE TABLE big');
    is_guarded( $rig, $_, '1000 rows', '+0 ~0 -1000', "an empty source does not empty $_" )
      for sort keys %guarded;
    $rig->is( $rig->run($_), $free{$_}[1], "$_ follows an empty source" ) for sort keys %free;
    return;
}

sub percentages {
    my ($rig) = @_;
    $rig->source->sql(
        'CREATE TABLE few (id int PRIMARY KEY); INSERT INTO few VALUES (1), (2), (3), (4)');
    for my $mode (qw(mirror full history)) {
        $rig->job( "few_$mode", source => 'src.few', mode => $mode, max_delete_percent => 50 );
        $rig->run("few_$mode");
    }
    $rig->source->sql('DELETE FROM few');
    for my $mode (qw(mirror full history)) {
        $rig->run_fails( "few_$mode", ['remove 4 of 4 rows'], "the guard stops $mode" );
        $rig->alter( "few_$mode", reset => 'max_delete_percent' );
        $rig->is( $rig->run("few_$mode"), '+0 ~0 -4', "without it, $mode follows the source" );
    }
    return;
}

sub shared_rows {
    my ($rig) = @_;
    $rig->source->sql( 'CREATE TABLE north (id int PRIMARY KEY); INSERT INTO north VALUES (1);'
          . 'CREATE TABLE south (id int PRIMARY KEY); INSERT INTO south VALUES (2), (3)' );
    $rig->sql(q{SELECT sync_create_group('poles'), sync_set_table('poles', delete_mode => 'off')});
    $rig->job( $_, target => 'poles', job_group => 'poles' ) for qw(north south);
    $rig->run('poles');
    $rig->alter( 'south', enabled => 'false' );
    $rig->fails( q{SELECT sync_run('poles')}, ['2 row(s) of public.poles, which may be those of the paused job "south"'], q{a paused job's rows are not removed} );
    $rig->alter( 'south', enabled => 'true', on_delete => 'mark' );
    $rig->source->sql('DELETE FROM south WHERE id = 2');
    $rig->run('poles') for 1 .. 2;
    $rig->is( $rig->rows( 'poles', 'id, _sync_deleted_at IS NULL' ), '1|t 2|f 3|t', 'one job that marks is enough' );
    $rig->alter( 'south', on_delete => 'delete' );
    return $rig->fails( q{SELECT sync_run('poles')}, ['1 row(s)', 'was keeping'], 'and its rows are guarded when it stops' );
}

sub former_history {
    my ($rig) = @_;
    $rig->job( 'versions', source => 'src.north', mode => 'history' );
    $rig->sql(q{SELECT sync_run('versions'); SELECT sync_drop_job('versions')});
    return $rig->fails( $rig->job_sql( 'versions', source => 'src.north', mode => 'upsert' ),
        [ '55000', 'would spoil the history' ], 'a history is protected after its job is dropped' );
}

sub returning_table {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1), (2)") for qw(r_stays r_events);
    $rig->sql( q{SELECT sync_add_tables('src', 'back', 'r_*', mode => 'full', new_tables => 'add', job_group => 'back');}
          . q{SELECT sync_alter_job('back.r_events', mode => 'upsert'); SELECT sync_run('back')} );
    for my $step ( 'DELETE FROM r_events WHERE id = 1; ALTER TABLE r_events RENAME TO away', 'ALTER TABLE away RENAME TO r_events; INSERT INTO r_events VALUES (3)' ) {
        $source->sql($step);
        $rig->run('back');
    }
    return $rig->is( $rig->rows('back.r_events'), '1 2 3', q{a table that was gone gets its job's own mode again} );
}

each_reader( sub { percentages(@_); first_runs(@_); kept_rows(@_); emptied_sources(@_) } );
each_reader( sub { shared_rows(@_); former_history(@_); returning_table(@_) }, only => ['copy'] );

my $rig = Rig->new;
$rig->source->sql('CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL)');
$rig->sql( <<~'SQL' );
    CREATE SCHEMA dw; CREATE TABLE dw.a AS SELECT 1 AS id; CREATE TABLE dw.b AS SELECT generate_series(1, 50) AS id;
    SELECT sync_add_tables('src', 'dw');
    SQL
$rig->fails(
    q{SELECT sync_run('src')},
    [ '1 row(s) that were in dw.a', '50 row(s) that were in dw.b', q{sync_run('src', allow} ],
    'a group lists all that allow_deletes would lift'
);
$rig->run_fails( 'src.a', [q{sync_run('src.a', allow}], 'one of its jobs names only itself' );

$rig->sql(q{CREATE TABLE tenants AS SELECT 1 AS id, 'by hand' AS tenant});
$rig->job( 'tenants', source => 'src.a', constants => '{"tenant": "x"}' );
$rig->run('tenants');
$rig->job( 'tenants', source => 'src.a', replace => 'true' );
$rig->run_fails( 'tenants', ['the first run would delete 1'], 'other constants make a first run' );

done_testing();
