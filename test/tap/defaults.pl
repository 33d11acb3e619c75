# With default settings no row is missed, and a cursor is used only when it is asked for.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub option {
    my ( $rig, $job, $columns ) = @_;
    return $rig->rows( "sync_jobs WHERE job = '$job'", $columns );
}

sub no_cursor {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( 'CREATE TABLE person (id int PRIMARY KEY, v int, updated_at timestamp);'
          . q{INSERT INTO person SELECT n, 0, '2020-01-01' FROM }
          . $source->series(500)
          . q{; INSERT INTO person VALUES (6000, 0, '2024-01-01');}
          . q{CREATE TABLE token (id varchar(36) PRIMARY KEY); INSERT INTO token VALUES ('ffff')} );
    $rig->job( 'person', mode => 'upsert' );
    $rig->job( 'added', source => 'src.person', mode => 'append' );
    $rig->job( 'token', mode => 'append' );
    my $late = $source->hold('BEGIN; INSERT INTO person VALUES (1000, 0, NULL)');
    $rig->run($_) for qw(person added token);
    $late->('COMMIT');
    $source->sql(q{UPDATE person SET v = 1 WHERE id <= 500; INSERT INTO token VALUES ('0000')});
    $rig->is( $rig->run('person'), '+1 ~500 -0',
        'upsert sees updates that leave updated_at alone' );
    $rig->is( $rig->run('added'), '+1 ~0 -0', 'append sees a commit that is 5,000 ids late' );
    $rig->is( $rig->run('token'), '+1 ~0 -0', 'and a new random key' );

    if ( $rig->reader eq 'copy' ) {
        $rig->run('added');
        $rig->is( $rig->last_run( 'added', q{rows_read, strategy ~ 'new transactions'} ),
            '0|t', 'append reads by transaction id' );
    }
    $source->sql('TRUNCATE TABLE person; INSERT INTO person VALUES (501, 0, NULL)');
    $rig->is( $rig->run('added'), '+1 ~0 -0', 'append sees ids that start again' );
    return;
}

sub asked_for {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( <<~'SQL' );
        CREATE TABLE avatar (id int PRIMARY KEY, avatar_updated_at timestamp, "ModifiedDate" timestamp);
        CREATE TABLE twice (id int PRIMARY KEY, updated_at timestamp, last_update timestamp);
        CREATE TABLE unstamped (id int PRIMARY KEY, avatar_updated_at timestamp);
        CREATE TABLE keyless (v int);
        SQL
    for my $asks (
        [ cursor => ' Auto' ],
        [ start_value => '2024-01-01' ],
        [ comparator => '>' ],
        [ lookback => '1 day' ],
        [ max_rows => 5 ]
      )
    {
        $rig->job( 'avatar', mode => 'upsert', replace => 'true', @{$asks} );
        $rig->is( option( $rig, 'avatar', 'cursor' ),
            'ModifiedDate', "$asks->[0] asks for the column that is about the whole row" );
    }
    $rig->job( 'unstamped', mode => 'upsert', cursor => 'auto' );
    $rig->is( option( $rig, 'unstamped', 'cursor' ), 'none', 'without one, there is no cursor' );
    $rig->fails(
        $rig->job_sql( 'twice', mode => 'upsert', cursor => 'auto' ),
        [ '22023', 'updated_at, last_update' ],
        'equal candidates are listed'
    );
    $rig->fails(
        $rig->job_sql( 'by_token', source => 'src.token', mode => 'append', max_rows => 5 ),
        [ '22023', 'not one integer column' ],
        'append takes only an integer key as its cursor'
    );
    $rig->fails(
        $rig->job_sql( 'keyless', mode => 'append' ),
        [ '22023', q{cursor => 'none'} ],
        'an append that would repeat every row must be asked for'
    );
    return if !$source->is_mysql;
    $source->sql('ALTER TABLE twice ADD touched datetime ON UPDATE CURRENT_TIMESTAMP');
    $rig->job( 'twice', mode => 'upsert', cursor => 'auto' );
    $rig->is( option( $rig, 'twice', 'cursor' ), 'touched', 'the column that MySQL stamps wins' );
    return;
}

sub shared_start {
    my ($rig) = @_;
    $rig->source->sql( <<~'SQL' );
        CREATE TABLE high (id int PRIMARY KEY); INSERT INTO high VALUES (5000);
        CREATE TABLE low (id int PRIMARY KEY); INSERT INTO low VALUES (1);
        SQL
    for my $order ( [qw(high low)], [qw(low high)] ) {
        my $target = "from_$order->[0]";
        $rig->sql("SELECT sync_set_table('$target', delete_mode => 'off')");
        $rig->job(
            "${target}_$_",
            source => "src.$_",
            target => $target,
            mode => 'append',
            cursor => 'id'
        ) for @{$order};
        $rig->run("${target}_$_") for qw(high low);
        $rig->is( $rig->rows($target), '1 5000',
            "a job does not start from another's rows, when $order->[0] is defined first" );
    }
    return;
}

sub reloads {
    my ($rig) = @_;
    $rig->job( 'low', mode => 'full', enabled => 'false' );
    $rig->run('low');
    $rig->sql('CREATE TABLE reported (LIKE low)');
    my $report = $rig->hold('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $rig->source->sql('UPDATE low SET id = 2');
    $rig->run('low');
    $report->('INSERT INTO reported TABLE low; COMMIT');
    $rig->is( $rig->rows('reported') . $rig->rows('low'),
        '12', 'a report that began before a reload sees the old rows' );
    $rig->job( 'low', replace => 'true' );
    $rig->is( option( $rig, 'low', 'enabled' ), 'f', 'a replaced job stays paused' );
    return;
}

each_reader( sub { no_cursor(@_); asked_for(@_); shared_start(@_); reloads(@_) } );
done_testing();
