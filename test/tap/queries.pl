# Queries, with {INCREMENTVALUE} and each comparator, on every reader.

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

each_reader( \&queries );
done_testing();
