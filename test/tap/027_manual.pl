# The SQL examples of the manual work, in the order in which a reader meets them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Rig;
use Test::More;

my $rig = Rig->new;
$rig->source->sql(<<~'SQL');
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total numeric);
    CREATE TABLE audit_log (entry text);
    INSERT INTO customers VALUES (1, 'a');
    INSERT INTO orders VALUES (1, 1, 500);
    SQL

my $uri = $rig->source->uri;
for my $page (qw(sources modes groups scheduling monitoring)) {
    for my $example ( slurp_file("docs/$page.md") =~ /^```sql\n(.*?)^```/gmsx ) {
        $rig->attempt( $example =~ s{\w+://reader:secret\@db1/shop}{$uri}rx );
        unlike( $rig->messages, qr/ERROR/x, "$page: " . substr( $example, 0, 50 ) =~ tr/\n/ /r );
    }
}
is(
    $rig->run('big_orders') . $rig->run('orders_eu') . $rig->rows( 'sync_runs', 'DISTINCT status' ),
    '+1 ~0 -0+1 ~0 -0succeeded',
    'the jobs that they define run'
);

done_testing();
