/** After a line of input, creates known numbers of exceptions, slowly enough to be seen one by one. */
public final class Throwing {
    static volatile Object sink;

    /** Its name does not give away that it is a Throwable. */
    static final class Refusal extends IllegalStateException {
        private static final long serialVersionUID = 1;
    }

    /** Its name suggests that it is one. */
    static final class NoError {
        NoError() {
            sink = new IllegalArgumentException("made in a constructor");
        }
    }

    static void refuse() {
        sink = new Refusal();
    }

    static void divide(int divisor) {
        try {
            sink = 1 / divisor;
        } catch (ArithmeticException e) {
            sink = e;
        }
    }

    public static void main(String[] args) throws Exception {
        // Loading a class throws exceptions of its own on JDK 8.
        sink = new Class<?>[] {Refusal.class, NoError.class};
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 60; i++) {
            refuse();
            if (i % 2 == 0) {
                sink = new NoError();
            }
            if (i % 3 == 0) {
                divide(args.length);
            }
            Thread.sleep(5);
        }
        System.out.println("done");
        System.in.read();
    }
}
