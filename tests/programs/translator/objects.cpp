// Exceptions, virtual calls and iostreams.
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

struct Shape {
    virtual ~Shape() = default;
    virtual double area(int scale) const = 0;
};

struct Square : Shape {
    double area(int scale) const override
    {
        return scale * scale;
    }
};

struct Line : Shape {
    double area(int scale) const override
    {
        throw std::domain_error("no area at " + std::to_string(scale));
    }
};

int main()
{
    std::map<std::string, std::shared_ptr<Shape>> shapes;
    for (int i = 0; i < 500; i++)
        if (i % 25)
            shapes[std::to_string(i * 37)] = std::make_shared<Square>();
        else
            shapes[std::to_string(i * 37)] = std::make_shared<Line>();
    for (const auto &entry : shapes) {
        try {
            std::cout << entry.second->area(std::stoi(entry.first)) / 3 << '\n';
        } catch (const std::exception &error) {
            std::cout << error.what() << '\n';
        }
    }
}
