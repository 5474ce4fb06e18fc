import java.util.ArrayList;
import java.util.List;

/** What `make demo` profiles: a shop whose checkout is slow for two ordinary reasons. */
public final class Shop {
    static final List<String> CATALOGUE = new ArrayList<>();

    /** A list where a map belongs. */
    static int findProduct(String code) {
        return CATALOGUE.indexOf(code);
    }

    /** Compiles its regular expression anew each time. */
    static boolean isValidAddress(String address) {
        return address.matches("[A-Za-z ]+ [0-9]+, [0-9]{5} [A-Za-z ]+");
    }

    static int checkOut(int order) {
        int position = findProduct("product-" + order % CATALOGUE.size());
        return isValidAddress("Harbour Road " + order + ", 12345 Springfield") ? position : -1;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 2000; i++) {
            CATALOGUE.add("product-" + i);
        }
        int orders = 0;
        for (long end = System.nanoTime() + 4_000_000_000L; System.nanoTime() < end; orders++) {
            if (checkOut(orders) < 0) {
                throw new IllegalStateException("order " + orders + " failed");
            }
        }
        System.out.println("Checked out " + orders + " orders.");
    }
}
